"""Drug checks and adherence."""
