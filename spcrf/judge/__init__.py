"""What the model `learned` does around its CRF: it judges where the colours can be trusted."""
