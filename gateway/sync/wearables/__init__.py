"""What comes from patients themselves: their devices' readings, their symptoms and their doses."""
