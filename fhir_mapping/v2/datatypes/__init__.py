"""Converters from the text of one field to one FHIR value. Each returns None for a field with nothing in it."""
