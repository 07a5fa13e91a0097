"""Clinical arithmetic: pure functions of numbers and of their cited tables."""
