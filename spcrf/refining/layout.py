"""One image laid out for a plan: its superpixel layers, and the tiles in which it is solved."""

from collections.abc import Sequence
from dataclasses import replace

from spcrf._shared.arrays import Window, box_of
from spcrf._shared.colors import Colors
from spcrf._shared.typing import ImageLike
from spcrf.backends.backend import Backend
from spcrf.backends.scene import Scene
from spcrf.models.plans import Layer, Plan
from spcrf.refining.layers import make_layers
from spcrf.refining.tiling import Tile, plan_tiles, tile_pixels
from spcrf.scores import Scores


class Layout:
    """`box` is the smallest window that holds every valid pixel; it is empty if there are none."""

    def __init__(
        self, colors: Colors, steps: tuple[float, ...], segments: Sequence[ImageLike] | None
    ) -> None:
        self.scene, self.box = Scene(colors, steps), _valid_box(colors)
        self._segments = segments
        self._planned: Sequence[Layer] | None = None

    def segment(self, plan: Plan, threads: int) -> bool:
        """Make a plan's layers, unless they are the last plan's. Tell whether they are new."""
        if plan.layers == self._planned:
            return False
        colors, steps = self.scene.colors, self.scene.steps
        layers = make_layers(plan.layers, self._segments, colors, steps, threads)
        self.scene, self._planned = replace(self.scene, layers=layers), plan.layers
        return True

    def tiles(self, plan: Plan, scores: Scores, backend: type[Backend]) -> list[Tile]:
        if not self.box:
            return []
        widest = max((term.kernel.sigma for term in plan.active_terms), default=1)
        sizes = len(self.box), len(scores.ids), self.scene.colors.values.shape[-1]
        limit = min(tile_pixels(*sizes, scores.are_scribbles), backend.most_pixels(plan, *sizes))
        return plan_tiles(self.box, limit, [widest / step for step in self.scene.steps])

    def crop(self, window: Window) -> Scene:
        origin = tuple(part.start - box.start for part, box in zip(window, self.box, strict=True))
        return self.scene.crop(window, origin)

    @property
    def nbytes(self) -> int:
        arrays = self.scene.colors.values, *(self._segments or ()), *self.scene.layers
        return sum(getattr(array, "nbytes", 0) for array in arrays)


def _valid_box(colors: Colors) -> Window:
    if colors.valid is None:
        return tuple(slice(0, side) for side in colors.shape)
    return box_of(colors.valid) if colors.valid.any() else ()
