"""Paging: telling people of an emergency, until one of them answers."""
