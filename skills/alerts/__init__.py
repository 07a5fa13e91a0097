"""What raises an alert, and what becomes of it."""
