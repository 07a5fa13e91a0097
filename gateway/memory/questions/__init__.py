"""Answering a question with no model: words and dates choose the branches."""
