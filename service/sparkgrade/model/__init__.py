"""Model bundles, and the classifier that runs them."""
