"""FHIR resources as the typed values of the contracts."""
