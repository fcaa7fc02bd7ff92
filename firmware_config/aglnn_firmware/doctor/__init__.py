"""Checks an installation from the board up to the readings, and says how to fix each fault."""
