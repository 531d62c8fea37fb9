"""The same classifier behind other model servers. Each runs in an environment of its own."""
