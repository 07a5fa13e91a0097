"""FHIR resources as the lines of pages, and pages as Markdown."""
