"""HL7 v2 as bytes: files, character sets, delimiters, segments and acknowledgements."""
