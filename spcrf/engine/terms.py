"""A pairwise term of the CRF."""

from dataclasses import dataclass

import numpy as np

from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.routes import Route


@dataclass(frozen=True, eq=False)
class Term:
    """A Gaussian kernel, and the reward that it pays pixels for the labels of similar pixels.

    `weight` is a number (the Potts model), one number for each label, or an (L, L) matrix whose
    row is the label that receives.
    """

    lattice: Lattice
    weight: float | np.ndarray
    normalization: Normalization = Normalization.SYMMETRIC

    @property
    def has_matrix(self) -> bool:
        return getattr(self.weight, "ndim", 0) > 0

    def route(self) -> Route:
        if not self.has_matrix:
            return self.lattice.route(self.normalization, gain=float(np.float32(self.weight)))
        weight = np.asarray(self.weight, np.float32)
        matrix = np.diag(weight) if weight.ndim == 1 else np.ascontiguousarray(weight)
        return self.lattice.route(self.normalization, matrix=matrix)

    def reach(self) -> float:
        """Return roughly the largest message that the term can send, with its sign."""
        reach = float(max(np.ravel(self.weight), key=abs) if self.has_matrix else self.weight)
        if self.normalization == Normalization.NONE:
            return reach * self.lattice.peak_density
        return reach
