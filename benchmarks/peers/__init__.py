"""Other programs at the same work."""
