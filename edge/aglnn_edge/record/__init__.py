"""The record that an operator hands in: readings' flags, daily figures, and visits to probes."""
