"""Scans in nnU-Net's folders, as each of its readers leaves them."""

import json
import os
import pickle
from collections import OrderedDict
from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.cli.helpers import refusal, run, save
from tests.cli.scans import AFFINE, OBLIQUE, evaluated, refined, scan, voxels, write

pytestmark = pytest.mark.usefixtures("workdir")

IMAGE, CHANCES, TRUTH = scan((20, 20, 20))  # so that no shape gives the axes away
SAGITTAL = OBLIQUE[:, [1, 2, 0, 3]]


def export(probabilities, properties, key="probabilities", case="a"):
    Path("scores").mkdir(exist_ok=True)
    np.savez_compressed(f"scores/{case}.npz", **{key: probabilities})
    Path(f"scores/{case}.pkl").write_bytes(pickle.dumps(properties))


def geometry(image):
    parts = image.GetSpacing(), image.GetOrigin(), image.GetDirection()
    return dict(zip(("spacing", "origin", "direction"), parts, strict=True))


def read_by(reader, extra, path):
    """Return a file's (Z, Y, X) array and its properties, as one of nnU-Net's readers does."""
    if reader.startswith("Nibabel"):
        image = nibabel.load(path)
        stuff = {"original_affine": image.affine}
        if reader.endswith("Reorient"):
            image = nibabel.as_closest_canonical(image)
            stuff["reoriented_affine"] = image.affine
        return image.get_fdata().T, {"nibabel_stuff": stuff}
    sitk = extra("SimpleITK")
    image = sitk.ReadImage(path)
    image = sitk.DICOMOrient(image, "RAS") if reader.endswith("Reorient") else image
    array = sitk.GetArrayFromImage(image)
    return array.reshape(-1, *array.shape[-2:]), {"sitk_stuff": geometry(image)}


def predicted(labels):
    return np.moveaxis(np.eye(3, dtype=np.float32)[labels.astype(int)], -1, 0) * 0.85 + 0.05


@pytest.mark.parametrize("library", ["NibabelIO", "SimpleITKIO"])
@pytest.mark.parametrize("variant", ["", "WithReorient"])
@pytest.mark.parametrize("slices", [slice(None), slice(5, 6)])
def test_each_readers_axis_order(extra, library, variant, slices):
    write("images/a_0000.nii.gz", IMAGE[..., slices], SAGITTAL)
    write("truth/a.nii.gz", TRUTH[..., slices], SAGITTAL)
    labels, properties = read_by(library + variant, extra, "truth/a.nii.gz")
    export(predicted(labels), properties | {"spacing": [np.float64(1)] * 3})
    write("scores/a.nii.gz", 0 * TRUTH, SAGITTAL)
    assert_array_equal(refined(), TRUTH[..., slices])
    assert evaluated("scores", "--truth", "truth")[0]["dice"] == 100


def test_a_case_of_two_axes(extra):
    write("images/a_0000.nii.gz", IMAGE[..., 5])
    write("truth.nii.gz", TRUTH[..., 5])
    labels, properties = read_by("SimpleITKIO", extra, "truth.nii.gz")
    export(predicted(labels), properties)
    assert_array_equal(refined(), TRUTH[..., 5])


def test_version_1_saves_only_a_box(extra):
    write("images/a_0000.nii.gz", IMAGE, SAGITTAL)
    image = extra("SimpleITK").ReadImage("images/a_0000.nii.gz")
    properties = OrderedDict({f"itk_{name}": value for name, value in geometry(image).items()})
    properties["original_size_of_raw_data"] = np.array(TRUTH.shape)
    properties["crop_bbox"] = [[0, 20], [2, np.int64(17)], [1, 20]]
    export(CHANCES.T[:, :, 2:17, 1:].astype(np.float16), properties, "softmax")
    assert_array_equal(refined(), TRUTH)


def test_regions_take_the_classes_that_the_data_set_gives_them():
    write("images/a_0000.nii.gz", IMAGE)
    regions = np.array([TRUTH.T > 0, TRUTH.T == 1], np.float32) * 0.9 + 0.05
    export(regions, {"nibabel_stuff": {"original_affine": AFFINE}})
    labels = {"background": 0, "organ": [1, 2], "tumour": 1}
    dataset = {"labels": labels, "regions_class_order": [2, 1]}
    Path("scores/dataset.json").write_text(json.dumps(dataset))
    assert_array_equal(refined(), TRUTH)


def test_band_files_are_one_image_each_in_its_own_unit():
    """Only the second band, in small units and another orientation, shows class 2."""
    rough = np.where(np.random.default_rng(0).random(TRUTH.shape) < 0.03, 0, TRUTH)
    for case in "a", "b":
        write(f"images/{case}_0000.nii.gz", (TRUTH == 1) * 3000.0)
        write(f"images/{case}_0001.nii.gz", (TRUTH == 2) * 2e-3, turn=[(2, -1), (0, 1), (1, -1)])
        properties = {"nibabel_stuff": {"original_affine": AFFINE}}
        export((1 + predicted(rough.T)) / 4, properties, case=case)
    run("segment", "images", "-o", "layer")
    assert_array_equal(voxels("layer/a.nii.gz"), 255 * np.eye(3)[TRUTH][..., 1:])
    assert_array_equal(refined("--segments", "layer"), TRUTH)

    Path("images/b_0001.nii.gz").rename("images/b_0002.nii.gz")
    assert "b_0001 is missing" in refusal()
    write("images/b_0001.nii.gz", IMAGE[1:])
    assert "one grid" in refusal()


def test_pictures_are_bands_only_where_the_scores_name_their_case():
    for band in range(2):
        save(f"images/a_000{band}.png", (TRUTH[..., 5] == band + 1) * np.uint8(200))
    run("segment", "images", "-o", "layer")
    assert len([*Path("layer").glob("*.png")]) == 2
    export(predicted(TRUTH[None, ..., 5]), {"spacing": (999, 1, 1)})
    assert "as the bands" in run("refine", "images", "scores", "-o", "out")
    assert Path("out/a.png").exists()


def test_numbered_scans_are_not_bands():
    write("images/a_0000.nii.gz", IMAGE)
    write("images/a_0001.nii.gz", IMAGE[1:])
    run("segment", "images", "-o", "layer")
    assert len([*Path("layer").glob("*.nii.gz")]) == 2


def test_the_properties_run_no_code_and_count_as_an_input():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    write("images/a_0000.nii.gz", IMAGE)
    export(CHANCES.T, {"nibabel_stuff": {"original_affine": AFFINE}})
    assert_array_equal(refined(), TRUTH)
    Path("scores/a.pkl").write_bytes(pickle.dumps({"spacing": Trap()}))
    assert "a.pkl: its pickle holds more than arrays" in refusal(status=2)
    assert not Path("ran").exists()
