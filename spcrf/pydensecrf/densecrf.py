"""pydensecrf's fully connected CRFs. M is the number of labels, N that of points.

Arrays may have any real type and memory order. Each call has read its arguments by the time it
returns, so the caller is free to reuse them.
"""

import enum

import numpy as np
from numpy.typing import ArrayLike

from spcrf import engine
from spcrf._shared.arrays import as_array
from spcrf._shared.colors import as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.typing import ImageLike
from spcrf.pydensecrf import _arguments
from spcrf.pydensecrf.eigen import MatrixXf

# The engine's marginals stop falling at about e**-40, where pydensecrf's go on to zero.
_IMPOSSIBLE = 1e-16
_SHORTEST_ROW, _LONGEST_ROW = 256, 4096


class KernelType(enum.IntEnum):
    """Which of a kernel's widths could be learned. All three infer alike."""

    CONST_KERNEL = 0
    DIAG_KERNEL = 1
    FULL_KERNEL = 2


class NormalizationType(enum.IntEnum):
    """Where a filter is divided by its response to all ones."""

    NO_NORMALIZATION = 0
    NORMALIZE_BEFORE = 1
    NORMALIZE_AFTER = 2
    NORMALIZE_SYMMETRIC = 3


CONST_KERNEL, DIAG_KERNEL, FULL_KERNEL = KernelType
NO_NORMALIZATION, NORMALIZE_BEFORE, NORMALIZE_AFTER, NORMALIZE_SYMMETRIC = NormalizationType


class Unary:
    """An energy for `DenseCRF.setUnary`, which takes it over and leaves this object empty."""

    _logits: np.ndarray | None = None


class ConstUnary(Unary):
    """The (M, N) energy ``u``."""

    def __init__(self, u: ArrayLike) -> None:
        self._logits = _arguments.logits(_arguments.matrix(u, "u"))


class LogisticUnary(Unary):
    """The energy ``L @ f``, of (M, K) weights and (K, N) features."""

    def __init__(self, L: ArrayLike, f: ArrayLike) -> None:
        weights = _arguments.matrix(L, "L")
        features = _arguments.matrix(f, "f", rows=weights.shape[1])
        self._logits = _arguments.logits(np.matmul(weights, features, dtype=np.float32))


class DenseCRF:
    """A CRF over ``nvar`` points with ``nlabels`` labels. Further arguments are ignored."""

    def __init__(self, nvar: int, nlabels: int, *_: object, **__: object) -> None:
        self._points = _arguments.whole_number(nvar, "nvar", 1)
        self._labels = _arguments.whole_number(nlabels, "nlabels", 1)
        self._logits: np.ndarray | None = None
        self._terms: list[engine.Term] = []

    def setUnaryEnergy(self, u: ArrayLike, f: ArrayLike | None = None) -> None:
        """Set the (M, N) energy, which is minus the log probability, to ``u`` or to ``u @ f``."""
        if f is None:
            self.setUnary(ConstUnary(self._checked(u, "the unary energy")))
        else:
            self.setUnary(LogisticUnary(u, f))

    def setUnary(self, u: Unary) -> None:
        """Take over the energy of a `ConstUnary` or `LogisticUnary`."""
        if not isinstance(u, Unary):
            raise TypeError(f"u must be a Unary, not {type(u).__name__}; try setUnaryEnergy")
        if u._logits is not None:
            self._checked(u._logits, "the unary energy")
        self._logits, u._logits = u._logits, None

    def addPairwiseEnergy(
        self,
        features: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a Gaussian kernel over any features.

        Parameters
        ----------
        features : (D, N) array
            Already divided by the kernel's widths.
        compat : number, (M,) array or (M, M) array
            A number is a reward for equal labels. An array is a **cost**, so 3 equals a vector of
            -3. A matrix is made symmetric.
        kernel : KernelType
        normalization : NormalizationType
        """
        features = _arguments.matrix(features, "features", columns=self._points)
        lattice = engine.Lattice(_arguments.finite(features, "features"))
        self._add_term(lattice, compat, kernel, normalization)

    def inference(self, niter: int) -> MatrixXf:
        """Return the (M, N) marginals after ``niter`` updates, starting from the unary."""
        return self._mean_field(_arguments.whole_number(niter, "niter", 0)).view(MatrixXf)

    def startInference(self) -> tuple[MatrixXf, MatrixXf, MatrixXf]:
        """Return the first ``Q``, and the two placeholders that `stepInference` expects."""
        q = self.inference(0)
        if self._logits is None:
            q[:] = 0  # pydensecrf starts from zero here, but from the uniform in `inference`.
        return q, MatrixXf(), MatrixXf()

    def stepInference(self, Q: MatrixXf, tmp1: MatrixXf, tmp2: MatrixXf) -> None:
        """Update the (M, N) marginals ``Q`` once, in place. The other arguments are not used."""
        if not (isinstance(Q, np.ndarray) and Q.dtype.kind == "f" and Q.flags.writeable):
            raise TypeError("Q must come from startInference, or be a writable array of floats")
        Q[:] = self._mean_field(1, start=self._checked_marginals(Q))

    def klDivergence(self, Q: MatrixXf) -> float:
        """Return pydensecrf's measure of progress for the (M, N) marginals ``Q``.

        It omits the normalising constant, so it is often negative, and counts each pair twice.
        """
        q = self._checked_marginals(Q)
        cost = np.log(np.maximum(q, 1e-20))
        if self._logits is not None:
            np.subtract(cost, self._logits, out=cost, where=q > _IMPOSSIBLE)
        for term in self._terms:
            filtered = term.lattice.filter(q, term.normalization)
            weight = np.asarray(term.weight, np.float32)
            cost -= weight @ filtered if weight.ndim == 2 else weight[..., None] * filtered
        return float(np.sum(q * cost, dtype=np.float64))

    def _checked(self, values: ArrayLike, name: str) -> np.ndarray:
        return _arguments.matrix(values, name, self._labels, self._points)

    def _checked_marginals(self, values: ArrayLike) -> np.ndarray:
        return _arguments.finite(self._checked(values, "Q"), "Q")

    def _add_term(
        self, lattice: engine.Lattice, compat: ArrayLike, kernel: int, normalization: int
    ) -> None:
        KernelType(kernel)  # Refuses an argument that has slipped into this place.
        weight = _arguments.reward(compat, self._labels)
        self._terms.append(engine.Term(lattice, weight, engine.Normalization(normalization)))

    def _mean_field(self, iterations: int, start: np.ndarray | None = None) -> np.ndarray:
        shape = (self._labels, self._points)
        logits = np.zeros(shape, np.float32) if self._logits is None else self._logits
        scores = logits.reshape(self._labels, -1, self._row_length())
        unary = engine.Unary(scores, scores.shape[1:])
        marginals = engine.mean_field(
            unary, self._terms, iterations, start=start, accuracy=engine.Accuracy.MARGINALS
        )
        return marginals.probabilities.reshape(shape)

    def _row_length(self) -> int:
        """The engine reads scores a row at a time, fastest if a row fits the cache."""
        if self._points <= _LONGEST_ROW:
            return self._points
        lengths = range(_SHORTEST_ROW, _LONGEST_ROW)
        return next((length for length in lengths if self._points % length == 0), self._points)


class DenseCRF2D(DenseCRF):
    """A CRF over the pixels of an image, in row-major order. The **width** comes first."""

    def __init__(self, w: int, h: int, nlabels: int, *_: object, **__: object) -> None:
        self._shape = _arguments.whole_number(h, "h", 1), _arguments.whole_number(w, "w", 1)
        super().__init__(self._shape[0] * self._shape[1], nlabels)

    def addPairwiseGaussian(
        self,
        sxy: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over positions, whose width ``sxy`` is a number or (x, y), in pixels.

        The other arguments are those of `addPairwiseEnergy`.
        """
        sigmas = _arguments.widths(sxy, "sxy", 2)[::-1]
        self._add_term(engine.Lattice.for_image(self._shape, sigmas), compat, kernel, normalization)

    def addPairwiseBilateral(
        self,
        sxy: ArrayLike,
        srgb: ArrayLike,
        rgbim: ImageLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over positions and colours.

        Parameters
        ----------
        sxy : number or (x, y)
            The width in pixels.
        srgb : number, or three
            The width in colour units, of 255.
        rgbim : (h, w, 3) array
            Any type but uint8 is brought into colour units as in `spcrf.refine`.
        compat, kernel, normalization
            As in `addPairwiseEnergy`.
        """
        sigmas = _arguments.widths(sxy, "sxy", 2)[::-1]
        color_sigmas = _arguments.widths(srgb, "srgb", 3)
        colors = as_colors(self._checked_image(rgbim))
        lattice = engine.Lattice.for_image(
            self._shape, sigmas, colors.values, color_sigmas, colors.valid
        )
        self._add_term(lattice, compat, kernel, normalization)

    def _checked_image(self, rgbim: ImageLike) -> np.ndarray:
        image, expected = as_array(rgbim, "rgbim"), (*self._shape, 3)
        if image.shape == expected:
            return image
        hint = ""
        if image.shape[:2] == self._shape:
            hint = "; for other channels, pass utils.create_pairwise_bilateral to addPairwiseEnergy"
        elif image.shape[:2] == self._shape[::-1]:
            hint = "; DenseCRF2D takes the width first"
        raise InputError(f"rgbim must have shape {expected}, not {image.shape}{hint}")
