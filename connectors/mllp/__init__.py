"""MLLP: HL7 v2 messages, framed on a TCP stream."""
