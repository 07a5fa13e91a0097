"""What clinicians do with alerts and drafted notes."""
