"""REST, ZeroMQ and metrics: thin adapters over the line."""
