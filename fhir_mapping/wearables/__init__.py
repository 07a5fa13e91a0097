"""What patients' devices measure and what patients report, from each maker's format to FHIR and back."""
