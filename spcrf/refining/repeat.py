"""A large image's probabilities, for which its inference is repeated."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import snapshot
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Integers
from spcrf.refining.result import Canvas, Refinement


@dataclass
class Repeat:
    """`infer` fills an array, from `inputs` that gave these `labels` the first time."""

    infer: Callable[[np.ndarray], Refinement]
    inputs: Sequence[object]
    canvas: Canvas
    labels: Integers
    _checksum: int | None = None

    def detach(self) -> None:
        self.infer = snapshot(self.infer, *self.inputs)
        self.inputs, self._checksum = (), zlib.crc32(self.labels.data)

    def probabilities(self) -> np.ndarray:
        again = self.infer(self.canvas.blank_probabilities())
        if self._checksum not in (None, zlib.crc32(again.labels.data)):
            raise InputError(
                "the inputs, which were too large to copy, have changed since `refine`; "
                "read the probabilities first, or give `out=`"
            )
        return again.probabilities
