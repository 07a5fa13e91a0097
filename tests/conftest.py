pytest_plugins = ["tests.services.availability"]
