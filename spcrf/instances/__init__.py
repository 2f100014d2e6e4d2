"""Masks of single objects, which may overlap. Each is refined alone, in a crop around it."""
