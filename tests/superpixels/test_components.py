import numpy as np
import pytest
from skimage.measure import label

from spcrf.superpixels.components import components


@pytest.mark.parametrize("seed", range(30))
def test_regions_are_those_of_scikit_image(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 9, 23], 2 + seed % 2)
    values = rng.integers(2 + seed % 9, size=shape).repeat(1 + seed % 3, axis=-1)
    np.testing.assert_array_equal(components(values), label(values, background=-1) - 1)
