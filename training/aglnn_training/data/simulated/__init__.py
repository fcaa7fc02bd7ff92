"""Simulated waters of which the starter has no real series."""
