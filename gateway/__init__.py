"""The store, the flows into and out of it, the agents and the fronts."""
