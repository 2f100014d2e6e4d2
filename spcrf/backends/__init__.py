"""What solves a CRF."""
