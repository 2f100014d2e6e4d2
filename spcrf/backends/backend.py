"""What every backend does. tests/test_backends.py holds each to it."""

import abc
from dataclasses import dataclass
from typing import ClassVar, Protocol

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.limits import MAX_PIXELS
from spcrf._shared.typing import Device, Floats, Integers
from spcrf.backends.scene import Scene
from spcrf.models.plans import Plan
from spcrf.scores import Scores


class Solution(Protocol):
    """A tile's (*shape) best planes and (K, *shape) marginals. Either may be made on demand.

    If that would read the caller's arrays, it also has a method ``detach()`` that copies them.
    One from a device also has ``on_device()``, which returns the marginals as a tensor there.
    """

    @property
    def labels(self) -> Integers: ...

    @property
    def probabilities(self) -> Floats: ...


@dataclass(eq=False)
class Backend(abc.ABC):
    """A solver for one tile: its scene, and the whole image's scores, shape and its window.

    It converts these to its own arrays, and may keep what it builds from one plan to the next.
    `often` says that many plans will follow. `device` is what `find_device` returned.
    """

    scene: Scene
    scores: Scores
    shape: Shape
    window: Window
    often: bool = False
    device: Device = None

    has_device: ClassVar[bool] = False
    """Whether it works on a device, which one process should own."""

    @staticmethod
    def device_of(array: object) -> Device:
        """Return where a caller's array lies, if that is a device of this backend."""
        return None

    @staticmethod
    def find_device(wanted: Device = None) -> Device:
        """Return the device to work on, or refuse if it needs one and there is none."""
        return None

    @staticmethod
    def most_pixels(plan: Plan, axes: int, classes: int, bands: int) -> int:
        """Return its own limit on the size of a tile."""
        return MAX_PIXELS

    @staticmethod
    @abc.abstractmethod
    def supports(plan: Plan) -> bool:
        """Tell whether `solve` takes this plan. It must be quick, and need no extra."""

    @abc.abstractmethod
    def solve(self, plan: Plan) -> Solution:
        """Do the plan's step `before`, and then mean field."""
