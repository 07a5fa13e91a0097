"""The worker's side of what a skill is given: the chart and the connectors."""
