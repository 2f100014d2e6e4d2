"""Where score files lie on their images, and what a batch has in common, through every command."""

import json

import numpy as np
import pytest
import scipy.io
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from rasterio import Affine

from spcrf_cli.main import cli
from tests.cli.helpers import refine, refined, refusal, run, save, scene, softmax
from tests.cli.savers import UTM, geotiff
from tests.scenes import one_hot
from tests.scores import test_placement

IMAGE, _, TRUTH = scene()
CHANCES = one_hot(TRUTH, 3)
AS_GIVEN = "--model", "densecrf", "--iterations", 0


def moved(change):
    return UTM | {
        "transform": Affine(
            *(np.reshape(UTM["transform"], (3, 3)) @ np.reshape(change, (3, 3)))[:2].flat
        )
    }


def mean_iou(*arguments):
    result = CliRunner().invoke(cli, ["evaluate", *arguments, "--truth", "truth", "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["results"][0]["mean_iou"]


@pytest.fixture
def _survey(workdir):
    geotiff("images/a.tif", np.moveaxis(IMAGE, -1, 0)).close()
    geotiff("truth/a.tif", TRUTH[None]).close()


@pytest.mark.usefixtures("_survey")
class TestGeoreferencing:
    @pytest.mark.parametrize(
        ("scores", "change"),
        [
            (np.pad(CHANCES, ((0, 0), (7, 1), (2, 9)), "edge"), Affine.translation(-2, -7)),
            (CHANCES[:, ::-1], Affine(1, 0, 0, 0, -1, 24)),
            (CHANCES.repeat(2, axis=2), Affine.scale(0.5, 1)),
        ],
        ids=["wider", "south up", "finer"],
    )
    def test_it_places_scores_and_masks(self, scores, change):
        geotiff("scores/a.tif", scores, moved(change)).close()
        geotiff("masks/a.tif", np.uint8([scores.argmax(axis=0)]), moved(change)).close()
        assert_array_equal(refined(*AS_GIVEN, name="a.tif"), TRUTH)
        assert mean_iou("scores") == mean_iou("masks") == 100

    def test_the_mask_is_void_beyond_the_scores(self):
        geotiff("scores/a.tif", CHANCES[:, 12:, :18], moved(Affine.translation(0, 12))).close()
        expected = np.full_like(TRUTH, 255)
        expected[12:, :18] = TRUTH[12:, :18]
        assert_array_equal(refined(name="a.tif"), expected)
        assert "elsewhere on Earth" in run("evaluate", "scores", "--truth", "truth", status=1)

    @pytest.mark.parametrize(
        ("place", "cause"),
        [
            (moved(Affine.translation(500, 0)), "elsewhere on Earth"),
            (UTM | {"crs": "EPSG:32634"}, "coordinate system"),
            (moved(Affine.rotation(10)), "turned"),
        ],
    )
    def test_another_place_is_an_error(self, place, cause):
        geotiff("scores/a.tif", CHANCES, place).close()
        geotiff("masks/a.tif", TRUTH[None], place).close()
        assert cause in refusal()
        for folder in "scores", "masks":
            assert cause in run("evaluate", folder, "--truth", "truth", status=1)

    def test_resized_scores_that_kept_the_images_transform(self):
        geotiff("scores/a.tif", CHANCES[:, ::2, ::2]).close()
        assert_array_equal(refined("--fit", "stretch", name="a.tif"), TRUTH)

    @pytest.mark.parametrize("channels", [slice(None), slice(1, 2)])
    @pytest.mark.parametrize(
        ("scale", "dtype", "nodata"),
        [(1, "f4", -9999), (1, "f4", np.nan), (100, "u1", 255), (1, "f4", None)],
    )
    def test_scores_without_data_are_void(self, scale, dtype, nodata, channels):
        scores = (scale * CHANCES[channels]).astype(dtype)
        scores[:, :5] = nodata or 7
        with geotiff("scores/a.tif", scores, nodata=nodata) as file:
            if nodata is None:
                file.write_mask(np.indices(TRUTH.shape)[0] >= 5)
        mask = refined("--scores-are", "probabilities", name="a.tif")
        assert_array_equal(mask[:5], 255)
        assert_array_equal(mask[5:], (TRUTH if len(scores) > 1 else TRUTH == 1)[5:])


@pytest.mark.usefixtures("workdir")
class TestBatches:
    def test_every_command_finds_the_padding(self, rng):
        for name in "abcd":
            image, truth = test_placement.scene(rng, (100, 140), 3)
            save(f"images/{name}.png", image)
            save(f"truth/{name}.png", truth)
            save(f"scores/{name}.npy", test_placement.network(truth, 3, "centred", 1)[0])
        assert "with --fit letterbox" in refine(*AS_GIVEN)
        assert mean_iou("out") == mean_iou("scores") == 100
        tune = "tune images scores --truth truth -o p.toml --budget 1 --model densecrf"
        assert "with --fit letterbox" in CliRunner().invoke(cli, tune.split()).stderr

    def test_another_number_of_classes_fails(self):
        for name, classes in zip("abc", (3, 4, 3), strict=True):
            save(f"images/{name}.png", IMAGE)
            save(f"scores/{name}.npy", one_hot(TRUTH, classes))
        assert "b.npy: these scores have 4 classes, but the others have 3" in refusal()

    def test_label_maps_get_the_same_planes(self):
        for name, labels in ("a", TRUTH), ("b", TRUTH // 2), ("c", 3 * TRUTH):
            save(f"images/{name}.png", IMAGE)
            save(f"scores/{name}.png", labels)
        refine("--scores-are", "labels", "--probabilities", "p")
        assert [len(np.load(f"p/{name}.npy")) for name in "abc"] == [7, 7, 7]

    def test_an_empty_frame_does_not_make_labels_of_grey_maps(self):
        for name, grey in ("a", 0 * TRUTH), ("b", np.uint8(255 * softmax(scene()[1])[1])):
            save(f"images/{name}.png", IMAGE)
            save(f"scores/{name}.png", grey)
        assert "b.png: one channel" in refusal()

    def test_keras_in_a_mat_file_is_not_caffe(self):
        save("images/a.png", IMAGE)
        path = save("scores/a.npy", TRUTH).rename("scores/a.mat")
        scipy.io.savemat(path, {"data": CHANCES[1][None, :, :, None]})
        assert_array_equal(refined(), TRUTH == 1)
