"""What every backend does. tests/test_backends.py holds each to it."""

import abc
from dataclasses import dataclass
from typing import Protocol

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.typing import Floats, Integers
from spcrf.backends.scene import Scene
from spcrf.models.plans import Plan
from spcrf.scores import Scores


class Solution(Protocol):
    """A tile's (*shape) best planes and (K, *shape) marginals. Either may be made on demand.

    If that would read the caller's arrays, it also has a method ``detach()`` that copies them.
    """

    @property
    def labels(self) -> Integers: ...

    @property
    def probabilities(self) -> Floats: ...


@dataclass(eq=False)
class Backend(abc.ABC):
    """A solver for one tile: its scene, and the whole image's scores, shape and its window.

    It converts these to its own arrays, and may keep what it builds from one plan to the next.
    `often` says that many plans will follow.
    """

    scene: Scene
    scores: Scores
    shape: Shape
    window: Window
    often: bool = False

    @staticmethod
    @abc.abstractmethod
    def supports(plan: Plan) -> bool:
        """Tell whether `solve` takes this plan. It must be quick, and need no extra."""

    @abc.abstractmethod
    def solve(self, plan: Plan) -> Solution:
        """Do the plan's step `before`, and then mean field."""
