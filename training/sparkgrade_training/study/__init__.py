"""`compare`: the paper's study, on any data set."""
