"""What several gateways share."""
