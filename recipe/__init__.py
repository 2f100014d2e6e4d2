"""How the shipped weights of the model `learned` are made: ``make weights DATA=folder``."""
