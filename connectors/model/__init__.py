"""Any OpenAI-compatible model server."""
