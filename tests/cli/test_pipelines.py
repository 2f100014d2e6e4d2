"""Each row of the table of pipelines in docs/files.md, in the folder that its source writes."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
import scipy.io
import tifffile
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.main import cli
from tests.cli import helpers
from tests.cli.helpers import save, scene, softmax
from tests.cli.savers import UTM, geotiff, save_ilastik

IMAGE, LOGITS, TRUTH = scene()
PROBABILITIES = softmax(LOGITS)
ROUGH = LOGITS.argmax(0).astype(np.uint8)
MAPS = PROBABILITIES[1:] / PROBABILITIES.max()
VOC_NAME = "2007_000033"


@pytest.fixture(autouse=True)
def _folder(workdir):
    Path("scores").mkdir()


def refined(*options, name=f"{VOC_NAME}.png"):
    return helpers.refined("--model", "balanced", *options, name=name)


@pytest.fixture
def _voc():
    save(f"images/{VOC_NAME}.jpg", IMAGE, quality=100, subsampling=0)


@pytest.mark.usefixtures("_voc")
class TestOnVoc:
    def test_deeplab_pytorch(self):  # main.py, at the network's resolution
        save(f"scores/{VOC_NAME}.npy", LOGITS[:, ::2, ::2])
        assert_array_equal(refined(), TRUTH)

    def test_toco(self):  # tools/infer_seg_voc.py
        save(f"scores/{VOC_NAME}.npy", {"msc_seg": LOGITS[None]})
        assert_array_equal(refined(), TRUTH)

    def test_irn(self, extra):  # step/make_cam.py
        torch = extra("torch")
        keys, coarse = torch.tensor([7, 14]), torch.tensor(MAPS[:, ::4, ::4].copy())
        save(f"scores/{VOC_NAME}.npy", {"keys": keys, "cam": coarse, "high_res": MAPS})
        assert_array_equal(refined("--background", 0.15), np.array([0, 8, 15])[TRUTH])

    def test_psa_and_seam(self):  # infer_cls.py and infer_SEAM.py
        save(f"scores/{VOC_NAME}.npy", {7: MAPS[0], 14: MAPS[1]})
        assert_array_equal(refined("--background-power", 4), np.array([0, 8, 15])[TRUTH])

    def test_caffe_deeplab(self):  # the MatWrite layer, on a padded square
        padded = np.pad(LOGITS, ((0, 0), (0, 17), (0, 5)))
        scipy.io.savemat(f"scores/{VOC_NAME}_blob_0.mat", {"data": padded[None].T})
        assert_array_equal(refined(), TRUTH)

    @pytest.mark.parametrize("extension", [".png", ".jpg"])
    def test_saliency(self, extension):  # U-2-Net converts its map to RGB
        grey = np.uint8(255 * (1 - PROBABILITIES[0]))
        save(f"scores/{VOC_NAME}{extension}", np.dstack([grey] * 3))
        assert_array_equal(refined("--scores-are", "probabilities"), TRUTH > 0)

    @pytest.mark.parametrize("order", ["yxc", "xyc", "tczyx"])
    def test_ilastik(self, order):
        save_ilastik(f"scores/{VOC_NAME}_Probabilities.h5", PROBABILITIES, order)
        assert_array_equal(refined(), TRUTH)


@pytest.mark.parametrize("reduce_zero_label", [False, True])
def test_mmsegmentation(reduce_zero_label):
    """IoUMetric saves ids under each image's base name, in one folder."""
    names = {city: f"{city}_000000_000294_leftImg8bit.png" for city in ("frankfurt", "lindau")}
    for city, name in names.items():
        save(f"images/{city}/{name}", IMAGE)
        save(f"scores/{name}", ROUGH + reduce_zero_label)
    for name in names.values():
        assert_array_equal(refined("--scores-are", "labels", name=name), TRUTH + reduce_zero_label)


@pytest.mark.parametrize("extension", [".png", ".bmp", ".tif"])
def test_nnunet(extension):
    """export_prediction.py saves the probabilities, the properties and the label map."""
    for case in "img-1", "img-11":
        save(f"images/{case}_0000{extension}", IMAGE)
        np.savez_compressed(f"scores/{case}.npz", probabilities=PROBABILITIES[:, None])
        Path(f"scores/{case}.pkl").write_bytes(pickle.dumps({"spacing": (999, 1, 1)}))
        save(f"scores/{case}{extension}", ROUGH)
    for name in "dataset", "plans", "predict_from_raw_data_args":
        Path(f"scores/{name}.json").write_text("{}")
    for case in "img-1", "img-11":
        assert_array_equal(refined(name=f"{case}.png"), TRUTH)


def test_nnunet_with_nested_regions_in_a_tiff_stack():
    regions = np.array([1 - PROBABILITIES[0], PROBABILITIES[2]])
    Path("images").mkdir()
    tifffile.imwrite("images/case_0000.tif", np.array([IMAGE[..., 1]] * 5))
    Path("images/case.json").write_text('{"spacing": [2, 1, 1]}')
    np.savez_compressed("scores/case.npz", probabilities=np.stack([regions] * 5, axis=1))
    tifffile.imwrite("scores/case.tif", np.array([ROUGH] * 5), compression="zlib")
    mask = refined("--spacing", "2,1,1", "--background", 0.5, name="case.tif")
    assert_array_equal(mask, [TRUTH] * 5)


@pytest.mark.parametrize("smooth", [None, "float32", "uint8"])
@pytest.mark.parametrize("classes", [3, 4])
def test_raster_vision(smooth, classes):
    """SemanticSegmentationLabelStore saves a folder for each scene. A fourth class is its null."""
    scores = np.concatenate([PROBABILITIES, np.zeros((classes - 3, *TRUTH.shape), "f4")])
    for name in "2_10", "2_11":
        geotiff(f"images/{name}.tif", np.moveaxis(IMAGE, -1, 0)).close()
        geotiff(f"truth/{name}.tif", ROUGH[None]).close()
        geotiff(f"scores/{name}/labels.tif", ROUGH[None]).close()
        if smooth:
            stored = np.around(scores * 255).astype(smooth) if smooth == "uint8" else scores
            geotiff(f"scores/{name}/scores.tif", stored).close()
            save(f"scores/{name}/pixel_hits.npy", np.ones_like(TRUTH))
    assert_array_equal(refined(*["--scores-are", "labels"] * (not smooth), name="2_10.tif"), TRUTH)
    assert_array_equal(read_mask(Path("out/2_11.tif")), TRUTH)
    with rasterio.open("out/2_10.tif") as mask:
        assert mask.transform == UTM["transform"]

    names = ["ground 0 0 0", "roof 255 0 0", "water 0 0 255", "null 9 9 9"]
    Path("classes.txt").write_text("\n".join(names[:classes]))
    result = CliRunner().invoke(cli, "evaluate scores --truth truth --classes classes.txt --json")
    assert json.loads(result.stdout)["results"][0]["mean_iou"] == 100


def test_previews_beside_arrays_are_passed_over():
    save("images/a.png", IMAGE)
    save("scores/a.npy", LOGITS)
    save("scores/a_overlay.jpg", IMAGE)
    assert_array_equal(refined(name="a.png"), TRUTH)
