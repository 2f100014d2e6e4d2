"""Kernels that filter on a lattice: splat, blur and slice.

Vertices hold (size, LANES) values, and points have (CORNERS, room) `corners` and `weights`. Splats
add up integers, whose sum does not depend on the order of the additions, so results repeat exactly.
"""

import triton
import triton.language as tl

SPLAT_UNIT = tl.constexpr(2.0**36)  # What `splat` adds for a value of 1.


@triton.jit
def rows_of_program(BLOCK: tl.constexpr) -> tl.tuple:
    """Return this program's points or vertices as a column, and how many all programs have."""
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.num_programs(0) * BLOCK


@triton.jit(do_not_specialize=["planes", "points"], do_not_specialize_on_alignment=["values"])
def splat(
    values: tl.tensor,
    planes: tl.tensor,
    points: tl.tensor,
    corners: tl.tensor,
    weights: tl.tensor,
    sums: tl.tensor,
    CORNERS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Add (planes, points) `values` from -1 to 1 to the int64 `sums` of their corners."""
    point, room = rows_of_program(BLOCK)
    lane = tl.arange(0, LANES)[None, :]
    value = tl.load(values + lane * points + point, (lane < planes) & (point < points), 0.0)
    for corner in tl.static_range(CORNERS):
        vertex = tl.load(corners + corner * room + point)
        share = (value * (tl.load(weights + corner * room + point) * SPLAT_UNIT)).to(tl.int64)
        tl.atomic_add(sums + vertex * LANES + lane, share, share != 0, sem="relaxed")


@triton.jit
def _blurred(
    values: tl.tensor,
    neighbours: tl.tensor,
    size: tl.tensor,
    vertex: tl.tensor,
    AXES: tl.constexpr,
    LANES: tl.constexpr,
) -> tl.tensor:
    if AXES == 0:
        result = tl.load(values + vertex * LANES + tl.arange(0, LANES)[None, :]).to(tl.float32)
    else:
        behind = tl.load(neighbours + (2 * AXES - 2) * size + vertex)
        ahead = tl.load(neighbours + (2 * AXES - 1) * size + vertex)
        sides = _blurred(values, neighbours, size, behind, AXES - 1, LANES)
        sides += _blurred(values, neighbours, size, ahead, AXES - 1, LANES)
        result = _blurred(values, neighbours, size, vertex, AXES - 1, LANES) + 0.5 * sides
    return result


@triton.jit
def blur(
    values: tl.tensor,
    neighbours: tl.tensor,
    gain: tl.tensor,
    out: tl.tensor,
    AXES: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Blur along several axes at once, which reads 3**AXES cached vertices but writes only one."""
    vertex, size = rows_of_program(BLOCK)
    result = _blurred(values, neighbours, size, vertex, AXES, LANES)
    tl.store(out + vertex * LANES + tl.arange(0, LANES)[None, :], result * gain)


@triton.jit
def plus_slice(
    total: tl.tensor,
    vertices: tl.tensor,
    corners: tl.tensor,
    weights: tl.tensor,
    CORNERS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Return a tile plus what this program's points read from their corners."""
    point, room = rows_of_program(BLOCK)
    for corner in tl.static_range(CORNERS):
        vertex = tl.load(corners + corner * room + point)
        value = tl.load(vertices + vertex * LANES + tl.arange(0, LANES)[None, :])
        total += value * tl.load(weights + corner * room + point)
    return total


@triton.jit(do_not_specialize=["planes", "points"], do_not_specialize_on_alignment=["out"])
def slice_into(
    out: tl.tensor,
    planes: tl.tensor,
    points: tl.tensor,
    corners: tl.tensor,
    weights: tl.tensor,
    vertices: tl.tensor,
    CORNERS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write what each point reads from its corners to (planes, points) `out`."""
    point, _ = rows_of_program(BLOCK)
    lane = tl.arange(0, LANES)[None, :]
    nothing = tl.zeros((BLOCK, LANES), tl.float32)
    value = plus_slice(nothing, vertices, corners, weights, CORNERS, LANES, BLOCK)
    tl.store(out + lane * points + point, value, (lane < planes) & (point < points))
