"""The tree of pages and manifests, rendered from the store when it is read."""
