"""The paper's networks, and training them as published."""
