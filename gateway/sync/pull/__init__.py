"""Pulling from FHIR servers. Start reading at `passes.py`."""
