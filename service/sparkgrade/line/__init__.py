"""The rules of the line, below the transports: stations, their models and the scheduler."""
