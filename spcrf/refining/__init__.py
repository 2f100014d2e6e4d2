"""From an image and its scores to a result: the public call, and its tiles."""
