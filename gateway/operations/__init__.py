"""Keeping a gateway running: its health, its metrics and its backups."""
