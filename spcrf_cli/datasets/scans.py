"""Laying a file on a scan, whose axes it may store in another order and direction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape, size_text
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Doubles
from spcrf.scores.placement import Match, match
from spcrf_cli.formats.raster import PATIENT, Place, Raster
from spcrf_cli.formats.windows import FileArray, decoded_whole

_SLACK = 0.5  # of a voxel, anywhere in the volume
_RESAMPLE = "save it with that file's affine if it was made from that, or else resample it"


class Turn(NamedTuple):
    """For each axis of space, the stored axis that it comes from, and whether that is reversed."""

    axes: Sequence[int]
    flips: Sequence[bool]

    @classmethod
    def onto(cls, target: Doubles, stored: Doubles, ndim: int = 3) -> "Turn":
        """Return the turn that brings the axes of one affine nearest to those of another."""
        from nibabel.orientations import io_orientation

        relative = np.eye(ndim + 1)
        relative[:ndim, :ndim] = np.linalg.solve(stored, target)[:ndim, :ndim]
        sources, signs = io_orientation(relative)[::-1].T
        if np.isnan(sources).any():
            raise InputError(f"its slice lies across that of the file it pairs with; {_RESAMPLE}")
        return cls((ndim - 1 - sources).astype(int).tolist(), (signs < 0).tolist())

    def of(self, values: np.ndarray, first: int = 0) -> np.ndarray:
        """Turn an array whose axes of space start at the `first`."""
        axes = range(first, first + len(self.axes))
        moved = np.moveaxis(values, [first + axis for axis in self.axes], axes)
        return np.flip(moved, tuple(np.compress(self.flips, axes)))


class _Grid(NamedTuple):
    affine: Doubles
    size: Shape  # of two or three axes

    @property
    def sides(self) -> Shape:
        """Three, in the affine's order."""
        return (*self.size[::-1], 1)[:3]

    def within(self, other: "_Grid") -> tuple[np.ndarray, np.ndarray]:
        """Return its three edges, as columns, and its first corner, in the other's voxels."""
        relative = np.linalg.solve(other.affine, self.affine)[:3]
        if len(self.size) == 2:  # Only the middle of a lone slice counts, not its thickness.
            relative[:, 3] += (relative[:, 2] - (0, 0, 1)) / 2
            relative[:, 2] = 0, 0, 1
        return relative[:, :3] * self.sides, relative[:, 3]

    def starts_as(self, other: "_Grid") -> bool:
        """Tell whether each index means the same voxel in both."""
        edges, corner = self.within(other)
        return max(np.abs(edges - np.diag(self.sides)).max(), *np.abs(corner)) < _SLACK

    def turned_to(self, other: "_Grid") -> tuple[Turn, "_Grid"]:
        last = len(self.size) - 1
        turn, to_stored = Turn.onto(other.affine, self.affine, last + 1), np.eye(4)
        to_stored[: last + 1, : last + 1] = 0
        for axis, (source, flip) in enumerate(zip(*turn, strict=True)):
            to_stored[last - source, [last - axis, 3]] = (-1, self.size[source]) if flip else (1, 0)
        return turn, _Grid(self.affine @ to_stored, tuple(self.size[axis] for axis in turn.axes))


def aligned(raster: Raster, like: Raster | None, is_fitted: bool = False) -> Raster:
    """Return a raster with its axes as `like` has them, if either is a scan.

    It keeps its place only if that says where it lies on `like`. `is_fitted` means that the user
    has said how scores of another size lie.
    """
    if like is None or not (raster.scan or like.scan):
        return raster
    if not (raster.scan and like.scan):
        return replace(_by_size(raster, like), place=None)
    sizes = f"it has {_voxels(raster)} voxels and {like.path} {_voxels(like)}"
    if len(raster.size) != len(like.size):
        raise InputError(f"{sizes}; give two files of one volume")
    own, others = _grids(raster), _grids(like)
    if not (own and others) or _share_a_rival(own, others, like):
        return replace(raster, place=None)

    turn, grid = own[0].turned_to(target := others[0])
    edges, corner = grid.within(target)
    lows, highs = corner + edges.clip(max=0).sum(axis=1), corner + edges.clip(min=0).sum(axis=1)
    if (highs < _SLACK).any() or (lows > np.subtract(target.sides, _SLACK)).any():
        cause = f"by their affines, it and {like.path} do not overlap"
        raise InputError(f"{cause}; check how the files pair; {_RESAMPLE}")
    if np.abs(edges - np.diag(np.diag(edges))).max() > _SLACK:
        raise InputError(f"its grid is tilted against that of {like.path}; {_RESAMPLE}")
    # Scripts often save an array with the identity, or with the affine of another size.
    if target.size in (grid.size, own[0].size) and not _fill_one_box(grid, target):
        raise InputError(f"it has the size of {like.path} but another affine; {_RESAMPLE}")
    if np.not_equal(grid.size, target.size).sum() > 1 and grid.starts_as(target) and not is_fitted:
        raise InputError(
            f"{sizes}, yet both have one affine; save it with its own, and any classes on the "
            'fourth axis; or, for scores, give `fit="stretch"` if resized or "crop" if padded'
        )
    raster = _turned(raster, turn, len(raster.shape) - len(grid.size))
    spacing = raster.spacing and tuple(raster.spacing[axis] for axis in turn.axes)
    is_same = grid.size == target.size
    return replace(raster, spacing=spacing, place=None if is_same else Place(grid.affine, PATIENT))


def _voxels(scan: Raster) -> str:
    return size_text(scan.size[::-1])


def _grids(scan: Raster) -> list[_Grid]:
    """Return the grid that a scan states, if any, and then its rivals."""
    assert scan.place
    affines = scan.place.affine, *scan.place.rivals
    return [_Grid(affine, scan.size) for affine in affines if affine is not None]


def _fill_one_box(grid: _Grid, other: _Grid) -> bool:
    turned = grid.turned_to(other)[1]
    return turned.size == other.size and turned.starts_as(other)


def _share_a_rival(own: list[_Grid], others: list[_Grid], like: Raster) -> bool:
    """Tell whether one file was made on the other's grid, by a program that read that otherwise."""
    if own[0].size != others[0].size or own[0].starts_as(others[0]):
        return False
    is_shared = any(
        all(each.starts_as(plain[0]) for each in plain) and any(map(plain[0].starts_as, twofold))
        for plain, twofold in ((own, others), (others, own))
    )
    if is_shared and _fill_one_box(own[0], others[0]):
        raise InputError(
            f"it is mirrored or turned against {like.path} by the sform but not by the qform, "
            "and programs differ in which they follow; set both to the right one"
        )
    return is_shared


def _by_size(raster: Raster, like: Raster) -> Raster:
    """A bare array has a scan's axes in ITK's order, or reversed as nibabel gives them."""
    scan, bare = (raster, like) if raster.scan else (like, raster)
    ndim = len(scan.size)
    readings = [
        (is_reversed, first, bare.shape[first : first + ndim][:: -1 if is_reversed else 1])
        for is_reversed in (False, True)
        for first in range(len(bare.shape) - ndim + 1)
    ]
    fitting = [each for each in readings if each[2] == scan.size] or [
        each for each in readings if match(each[2], scan.size) == Match.STRIDE
    ]
    firsts = {is_reversed: first for is_reversed, first, _ in fitting}
    if False in firsts and (len(firsts) == 1 or "Z" in bare.axes):
        return raster
    if len(firsts) != 1:
        raise InputError(
            f"{bare.path} has no affine, and its shape {bare.shape} does not show how it lies on "
            f"the {_voxels(scan)} voxels of {scan.path}; save both as NIfTI"
        )
    first = len(raster.shape) - ndim if raster.scan else firsts[True]
    return _turned(raster, Turn(range(ndim)[::-1], [False] * ndim), first)


def _turned(raster: Raster, turn: Turn, first: int) -> Raster:
    if list(turn.axes) == sorted(turn.axes) and not any(turn.flips):
        return raster

    def lazily(array: np.ndarray | FileArray, first: int) -> FileArray:
        shape = turn.of(np.broadcast_to(0, array.shape), first).shape
        turned = cache(lambda: turn.of(array[...], first))
        return decoded_whole(raster.path, shape, array.dtype, turned)

    valid, alpha = (
        None if each is None else lazily(each, 0) for each in (raster.valid, raster.alpha)
    )
    return replace(raster, array=lazily(raster.array, first), valid=valid, alpha=alpha)
