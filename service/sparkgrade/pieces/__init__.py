"""What the frames of a piece say about it. Nothing here waits or stores."""
