"""What agents can do: typed functions, clinical arithmetic and its cited tables."""
