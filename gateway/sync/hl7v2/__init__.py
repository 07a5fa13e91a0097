"""HL7 v2 messages, from the socket to their charts, and the log that keeps them."""
