"""Muon (Jordan et al., 2024): momentum, with every direction of a matrix's step made as long.

PyTorch's own works in bfloat16, which on most CPUs takes as long as the rest of a training step.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_ADAM_RMS = 0.2  # Steps are as large as Adam's usually are, so that one rate serves both.
_NEWTON_SCHULZ, _ROUNDS = (3.4445, -4.775, 2.0315), 5


class Muon:
    def __init__(self, matrices: list[Tensor], weight_decay: float) -> None:
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        self._weight_decay = weight_decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta.items():
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM))
            matrix.mul_(1 - rate * self._weight_decay)
            matrix.sub_(direction, alpha=rate * _ADAM_RMS * max(matrix.shape) ** 0.5)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Return the matrix with all of its singular values brought near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
