"""The API. The console shows what these functions return."""
