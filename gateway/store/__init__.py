"""The database, which is the only truth, and the signed chain of all that happens to it."""
