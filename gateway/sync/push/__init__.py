"""Filing what clinicians have approved. Start reading at `outbox.py`."""
