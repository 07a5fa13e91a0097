"""Data on its way in from sources, and notes on their way back."""
