"""Which files belong together, and what their classes are."""
