"""What each kind of page and folder shows."""
