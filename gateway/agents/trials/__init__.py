"""Trying agents on a copy of a chart, in a store that is thrown away and can page or file nothing."""
