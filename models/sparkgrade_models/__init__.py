"""The shipped bundles. They know only simulated steel; `make models` rebuilds them."""
