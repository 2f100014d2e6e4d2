"""Score masks against the truth."""
