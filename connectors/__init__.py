"""Typed contracts for clinical data, and all that talks to another system."""
