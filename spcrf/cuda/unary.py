"""The network's scores, resized to a window of the image on the device."""

import math

import numpy as np
import torch
from torch import Tensor

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.limits import PROBABILITY_FLOOR
from spcrf.cuda.device import refining_on, upload
from spcrf.engine.unary import linear_taps
from spcrf.scores import Scores


class Unary:
    """It holds the cells that a window needs, where they were, and resizes them on demand."""

    def __init__(self, scores: Scores, shape: Shape, window: Window, device: torch.device) -> None:
        along_axes = map(linear_taps, scores.shape[1:], shape, window, scores.extent)
        spans, self._taps = zip(*along_axes, strict=True)
        self.device, self.classes = device, scores.shape[0]
        self.shape = tuple(len(sources) for sources, _ in self._taps)
        self._are_logits = scores.kind == "logits"
        stored = scores.stored_tensor(spans)
        self._cells: Tensor | np.ndarray = (
            stored if stored is not None and self._are_sound(stored) else scores[:, *spans]
        )

    def logits(self) -> Tensor:
        """Return (C, pixels) logits, whose best is 0 at each pixel."""
        cells = self._cells
        values = upload(cells, self.device) if isinstance(cells, np.ndarray) else cells
        values = values.to(self.device, torch.float32)
        for axis, (sources, shares) in reversed(list(enumerate(self._taps, 1))):
            if sources.shape[1] > 1:
                low, high = (values.index_select(axis, at) for at in upload(sources.T, self.device))
                trailing = [1] * (len(self._taps) - axis)
                to_low, to_high = upload(shares.T, self.device).view(2, -1, *trailing)
                values = low.mul_(to_low).add_(high.mul_(to_high))
        if not self._are_logits:
            values = values.clamp_min(PROBABILITY_FLOOR).log_()
        return (values - values.amax(0)).reshape(self.classes, -1)

    def detach(self) -> None:
        """Stop viewing the caller's scores."""
        if isinstance(self._cells, Tensor):
            self._cells = self._cells.clone()
        elif not self._cells.flags.owndata:
            self._cells = self._cells.copy()

    def _are_sound(self, stored: Tensor) -> bool:
        """Tell whether `Scores` would hand these over as they are. It mends or refuses others."""
        with refining_on(self.device):
            low, high = torch.stack(stored.float().aminmax()).tolist()
        return math.isfinite(high - low) if self._are_logits else 0 <= low <= high <= 1
