"""Training and export of sparkgrade models. Needs the `train` extra."""
