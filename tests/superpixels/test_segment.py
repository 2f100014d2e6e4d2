import subprocess
import sys

import numpy as np
import pytest
from skimage import segmentation
from skimage.data import astronaut

import spcrf
from benchmarks.segment_quality import achievable_accuracy
from spcrf.superpixels import METHODS, check_size, connected_regions
from spcrf.superpixels.ids import joint_codes
from tests.superpixels.reference import same_partition, scene

PHOTO = astronaut()[40:160, 150:300]

each_method = pytest.mark.parametrize("method", METHODS)
pytestmark = pytest.mark.filterwarnings("error")


def assert_numbered_from_zero(ids, shape):
    assert (ids.shape, ids.dtype) == (shape, np.int32)
    np.testing.assert_array_equal(np.unique(ids), np.arange(ids.max() + 1))


@each_method
@pytest.mark.parametrize("bands", [1, 2, 3, 4, 11])
def test_segments_follow_edges_in_any_number_of_bands(rng, method, bands):
    image, truth = scene(rng, (90, 120), bands)
    ids = spcrf.segment(image, method)
    assert_numbered_from_zero(ids, truth.shape)
    assert achievable_accuracy(ids, truth) > 0.97


@each_method
def test_an_edge_in_the_last_band_alone_counts(method):
    image = np.full((60, 80, 7), 90, np.uint8)
    image[:, 37:, -1] = 220
    assert achievable_accuracy(spcrf.segment(image, method), image[..., -1]) > 0.98


@each_method
def test_grey_equals_three_copies(method):
    grey = PHOTO[..., 1]
    copies = np.dstack([grey] * 3)
    np.testing.assert_array_equal(spcrf.segment(grey, method), spcrf.segment(copies, method))


@each_method
def test_type_and_memory_order_do_not_matter(method):
    ids = spcrf.segment(PHOTO, method)
    for image in np.asfortranarray(PHOTO), PHOTO / 255, PHOTO.transpose(2, 0, 1):
        np.testing.assert_array_equal(spcrf.segment(image, method), ids)


@each_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (9, 1), (2, 3), (1, 700)])
def test_tiny_and_thin_images(rng, method, shape):
    assert_numbered_from_zero(spcrf.segment(rng.random((*shape, 3)), method), shape)


@pytest.mark.parametrize("method", ["meanshift", "bgps", "felzenszwalb"])
def test_a_flat_image_is_one_segment(method):
    assert not spcrf.segment(np.full((40, 50, 3), 77, np.uint8), method).any()


@each_method
def test_nodata_shares_no_segment(rng, method):
    image, truth = scene(rng, (90, 120))
    missing = rng.random(truth.shape) < 0.01
    missing[:20, :45] = True
    ids = spcrf.segment(np.where(missing[..., None], np.nan, image), method)
    assert_numbered_from_zero(ids, truth.shape)
    assert not set(ids[missing]) & set(ids[~missing])
    assert achievable_accuracy(ids[~missing], truth[~missing]) > 0.97


@each_method
def test_nothing_but_nodata_is_one_segment(method):
    assert not spcrf.segment(np.full((20, 30), np.nan), method).any()


@pytest.mark.parametrize("method", ["meanshift", "slic"])
def test_supervoxels_follow_a_ball(rng, method):
    spacing, shape = np.array([2, 1, 1]), (16, 34, 40)
    ball = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing - 16, axis=-1) < 12
    ids = spcrf.segment(ball + rng.normal(0, 0.03, shape), method, spacing=spacing)
    assert_numbered_from_zero(ids, shape)
    assert achievable_accuracy(ids, ball) > 0.995
    assert set(ids[7].ravel()) & set(ids[8].ravel())


def test_the_scikit_image_methods_are_its_own():
    slic = segmentation.slic(PHOTO, 60, 20)
    assert same_partition(spcrf.segment(PHOTO, "slic", count=60, compactness=20), slic)
    graph = segmentation.felzenszwalb(PHOTO, 150, 0.5, 30)
    ours = spcrf.segment(PHOTO, "felzenszwalb", scale=150, sigma=0.5, min_size=30)
    assert same_partition(ours, graph)


@each_method
def test_settings_far_beyond_the_image(method):
    extremes = {"count": 10**12, "min_size": 10**12, "spatial_radius": 100}
    settings = {name: value for name, value in extremes.items() if name in METHODS[method]}
    assert_numbered_from_zero(spcrf.segment(PHOTO[:30, :40], method, **settings), (30, 40))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "watershed"}, "choose among meanshift"),
        ({"count": 5}, "meanshift has no setting `count=`"),
        ({"spatial_radius": 0}, "`spatial_radius=` must be a whole number from 1"),
        ({"spatial_radius": 2.5}, "whole number"),
        ({"color_radius": float("nan")}, "`color_radius=` must be a number"),
        ({"min_size": "20"}, "`min_size=`"),
        ({"spacing": (1, 0, 1)}, "`spacing=`"),
        ({"method": "bgps", "spacing": (1, 1, 1)}, "bgps takes no volumes"),
    ],
)
def test_bad_settings_name_themselves(arguments, message):
    with pytest.raises(spcrf.InputError, match=message):
        spcrf.segment(PHOTO, **arguments)


def test_only_mean_shift_takes_huge_images():
    check_size("meanshift", (30_000, 30_000))
    with pytest.raises(spcrf.InputError, match=r"at most 33,554,432: use .*meanshift"):
        check_size("felzenszwalb", (10_000, 10_000))


@pytest.mark.parametrize("shape", [(9, 11), (4, 5, 6)])
@pytest.mark.parametrize("bands", [(), (1,), (3,), (5,)])
@pytest.mark.parametrize("names", [[0, 1, 2], [0, 7, 40], [-5, 3, 2**40]])
def test_segment_filter_paints_rounded_means(rng, shape, bands, names):
    image, ids = rng.integers(0, 256, shape + bands, np.uint8), rng.choice(names, shape)
    expected = np.empty_like(image)
    for name in names:
        expected[ids == name] = np.rint(image[ids == name].mean(axis=0))
    np.testing.assert_array_equal(spcrf.segment_filter(image, ids), expected, strict=True)


def test_segment_filter_leaves_nodata_out():
    image = np.array([[10, 30, 255], [255, 255, 255]], np.uint8)
    filtered = spcrf.segment_filter(image, [[0, 0, 0], [1, 1, 1]], nodata=255)
    np.testing.assert_array_equal(filtered, [[20, 20, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("ids", "message"),
    [(np.zeros((150, 120), int), "150 x 120 but the image is 120 x 150"), (PHOTO / 2, "integers")],
)
def test_segment_filter_refuses_other_ids(ids, message):
    with pytest.raises(spcrf.InputError, match=message):
        spcrf.segment_filter(PHOTO, ids)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_connected_regions_join_corners_and_split_equal_colors(dtype):
    filtered = np.array([[0, 9, 9, 0], [9, 0, 9, 0]], dtype)
    expected = [[0, 1, 1, 2], [1, 0, 1, 2]]
    np.testing.assert_array_equal(connected_regions(filtered), expected)
    np.testing.assert_array_equal(connected_regions(np.dstack([0 * filtered, filtered])), expected)
    np.testing.assert_array_equal(connected_regions(filtered[None, ..., None]), [expected])


def test_joint_codes_do_not_overflow(rng):
    maps = np.full((30, 200), 255, np.uint8)
    maps[[0, 15, 29]] = rng.integers(0, 3, (3, 200))
    assert same_partition(joint_codes(maps), np.unique(maps, axis=1, return_inverse=True)[1])


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from spcrf.superpixels import METHODS, check_size", {"numba"}),
        ("import spcrf; spcrf.segment_filter([[1]], spcrf.segment([[1]]))", {"skimage", "cv2"}),
    ],
)
def test_heavy_libraries_load_late(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())
