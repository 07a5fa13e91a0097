"""Runs: rows with leases, delivered by Celery and carried out in a sandbox."""
