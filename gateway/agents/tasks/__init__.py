"""Work in which a model chooses the steps. The worker checks each one, and a sandbox runs each skill."""
