"""Tell the values of a grey picture from class ids, by how many pixels each has."""

import itertools
from collections import Counter
from collections.abc import Collection

WHITE = 255
MANY_SHADES = 32


def has_many_shades(pixels: Counter[int]) -> bool:
    """Whether the values reach further than those of the large 8-bit data sets, such as COCO's."""
    return (
        len(pixels) >= MANY_SHADES and max(pixels.keys() - {WHITE}) >= 192 and max(pixels) <= WHITE
    )


def is_black_and_white(pixels: Counter[int], few_shades_will_do: bool) -> bool:
    """Whether black and white are most of a picture that also has light greys."""
    white = max(pixels.keys() - {0}, key=pixels.__getitem__, default=0)
    has_greys = any(128 <= each <= WHITE and each not in (white, WHITE) for each in pixels)
    is_most = 240 <= white <= WHITE and 2 * (pixels[0] + pixels[white]) >= pixels.total()
    return is_most and has_greys and (few_shades_will_do or has_many_shades(pixels))


def are_levels(ids: Collection[int], is_no_chance: bool = False) -> bool:
    """Whether ids are spread out to be seen: evenly, at round numbers, or else not by chance."""
    levels = sorted(each for each in ids if each >= 0)
    greys = [each for each in levels if each != WHITE]
    if not greys or not 64 <= greys[-1] < WHITE or len(levels) < 3:
        return False
    gaps = [[b - a for a, b in itertools.pairwise(each)] for each in (levels, greys)]
    is_even = any(len(each) > 1 and max(each) - min(each) <= 2 for each in gaps)
    is_round = all(each % 50 == 0 or each % 64 == 0 for each in greys)
    return min(gaps[1] or gaps[0]) >= 10 and (is_even or is_round or is_no_chance)
