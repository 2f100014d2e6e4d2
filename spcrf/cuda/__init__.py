"""Dense CRF inference on an NVIDIA GPU, in Triton and PyTorch. Its modules need the cuda extra."""
