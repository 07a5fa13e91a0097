"""Does `ask` cite the right evidence? The method is in docs/reference/retrieval.md."""
