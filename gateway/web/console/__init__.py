"""The console: pages that are rendered on the server."""
