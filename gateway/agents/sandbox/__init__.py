"""The confined process of a run. Nothing here may import the store or the settings: the template holds no secret."""
