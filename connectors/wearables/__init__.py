"""Exports from patients' own devices."""
