"""Pure translation between HL7 v2, FHIR and pages. Nothing here does I/O."""
