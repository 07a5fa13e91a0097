"""Finds out why a source does not work, one step at a time."""
