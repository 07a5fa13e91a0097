"""The demo: synthetic patients, and a practice EHR to hold them."""
