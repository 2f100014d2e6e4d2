"""Scans in NIfTI files, as scanners and scripts really save them."""

import csv
import gzip
import itertools
from pathlib import Path

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from nibabel.affines import from_matvec
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import spcrf
from spcrf_cli.datasets.images import ImageOptions, open_image
from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.formats import open_raster
from spcrf_cli.main import cli
from spcrf_cli.report.slices import View
from tests.cli.helpers import refusal, run, save
from tests.cli.scans import AFFINE, OBLIQUE, evaluated, refined, scan, voxels, write

pytestmark = pytest.mark.usefixtures("workdir")

IMAGE, CHANCES, TRUTH = scan()
TURNS = [
    list(zip(axes, signs, strict=True))
    for axes in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def case(image=IMAGE, scores=CHANCES, affine=AFFINE):
    write("images/a.nii.gz", image, affine)
    write("scores/a.nii.gz", scores, affine)


def moved(*voxel, scale=1):
    return AFFINE @ from_matvec(np.eye(3) * scale, voxel)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("name", "order"), [("a.nii", ">"), ("a.nii.gz", "<")])
def test_a_mask_has_its_images_header_without_its_meaning(kind, name, order):
    image = kind(IMAGE / 7, OBLIQUE, kind.header_class(endianness=order), dtype=np.int16)
    image.set_qform(OBLIQUE, "scanner")
    image.header.set_intent("t test", (3,))
    image.header.set_xyzt_units("mm", "sec")
    image.header["cal_max"], image.header["descrip"] = 900, b"portal venous"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"of the image"))
    write(f"images/{name}", image)
    write("scores/a.nii.gz", CHANCES, OBLIQUE)
    assert_array_equal(refined(name=name), TRUTH)

    mask, source = (nibabel.load(f"{folder}/{name}") for folder in ("out", "images"))
    assert source.dataobj.slope != 1
    assert (type(mask), mask.dataobj.slope, mask.dataobj.inter) == (kind, 1, 0)
    assert mask.get_data_dtype() == np.uint8
    assert not mask.header.extensions
    changed = {key for key in mask.header if str(mask.header[key]) != str(source.header[key])}
    assert changed == {"datatype", "bitpix", "intent_code", "intent_p1", "cal_max"}


@pytest.mark.parametrize("shape", [(22, 18, 12), (22, 18, 1), (22, 18)])
def test_simpleitk_finds_the_images_geometry(extra, shape):
    sitk = extra("SimpleITK")
    image, chances, truth = (each if shape[-1] == 12 else each[:, :, 5:6] for each in scan())
    write("images/a.nii.gz", image.reshape(shape), OBLIQUE)
    write("scores/a.nii.gz", chances, OBLIQUE)
    assert_array_equal(refined(), truth.reshape(shape))
    mask, source = (sitk.ReadImage(f"{folder}/a.nii.gz") for folder in ("out", "images"))
    for name in "GetSize", "GetSpacing", "GetOrigin", "GetDirection":
        assert getattr(mask, name)() == getattr(source, name)()


@pytest.mark.parametrize("shape", [(22, 18, 12), (20, 20, 20), (22, 18, 1)])
def test_every_orientation_is_aligned(shape):
    truth = np.random.default_rng(0).integers(0, 9, shape).astype(np.uint8)
    for index, turn in enumerate(TURNS):
        write(f"truth/{index}.nii", truth, OBLIQUE, TURNS[index * 7 % 48])
        write(f"masks/{index}.nii", truth, OBLIQUE, turn)
    assert evaluated("masks", "--truth", "truth")[0]["global"] == 100


@pytest.mark.parametrize("turn", TURNS[5::14])
def test_scores_and_segments_are_aligned_with_their_image(turn):
    write("images/a.nii.gz", IMAGE, OBLIQUE)
    write("scores/a.nii.gz", CHANCES, OBLIQUE, turn)
    write("layer/a.nii.gz", TRUTH, OBLIQUE, turn[::-1])
    assert_array_equal(refined("--segments", "layer"), TRUTH)
    assert evaluated("scores", "--truth", "layer")[0]["dice"] == 100


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("meter", 1e-3), ("micron", 1e3)])
def test_distances_are_millimetres_whatever_the_unit(unit, scale):
    affine = np.diag([scale, scale, scale, 1]) @ OBLIQUE
    truth = nibabel.Nifti1Image(np.pad(TRUTH, 3), affine)
    truth.header.set_xyzt_units(unit)
    write("truth/a.nii.gz", truth)
    shifted = np.roll(np.pad(TRUTH, 3), 2, axis=2)
    write("in_mm/a.nii.gz", shifted, OBLIQUE)
    write("unit_lost/a.nii.gz", shifted, affine)
    for result in evaluated("in_mm", "unit_lost", "--truth", "truth"):
        assert result["hd95"] == pytest.approx(5)


def test_each_case_is_refined_at_its_own_spacing():
    logits = np.log(CHANCES) / 4 + np.random.default_rng(0).normal(0, 1, CHANCES.shape)
    spacings = {"a": (1, 1, 9), "b": (9, 1, 1)}
    for name, spacing in spacings.items():
        write(f"images/{name}.nii.gz", IMAGE * 0, np.diag([*spacing, 1]))
        write(f"scores/{name}.nii.gz", logits, np.diag([*spacing, 1]))
    refined("--probabilities", "chances", "--scores-are", "logits")
    for name, spacing in spacings.items():
        expected = spcrf.refine(IMAGE.T * 0, logits.T, model="balanced", spacing=spacing[::-1])
        assert_allclose(voxels(f"chances/{name}.nii.gz").T, expected.probabilities, atol=1e-6)
    assert not np.allclose(voxels("chances/a.nii.gz"), voxels("chances/b.nii.gz"), atol=1e-3)


def test_scores_on_a_coarser_or_larger_grid_are_placed():
    larger = np.pad(CHANCES, ((4, 0), (2, 6), (0, 2), (0, 0)), "edge")
    write("images/a.nii.gz", IMAGE)
    write("scores/a.nii.gz", larger, moved(-4, -2, 0), TURNS[13])
    assert_array_equal(refined(), TRUTH)
    coarse = larger.reshape(13, 2, 13, 2, 7, 2, 3).mean(axis=(1, 3, 5))
    write("scores/a.nii.gz", coarse, moved(-3.5, -1.5, 0.5, scale=2), TURNS[22])
    assert np.mean(refined() == TRUTH) > 0.99


@pytest.mark.parametrize(
    ("scores", "affine", "cause"),
    [
        (CHANCES, moved(0, 0, 12), "do not overlap"),
        (CHANCES, np.eye(4), "do not overlap"),
        (CHANCES, moved(1, 1, 1), "another affine"),
        (CHANCES, AFFINE @ from_matvec(OBLIQUE[:3, :3] @ np.linalg.inv(AFFINE[:3, :3])), "tilted"),
        (CHANCES[::2, ::2, ::2], AFFINE, "--fit stretch"),
        (np.moveaxis(CHANCES, -1, 0), AFFINE, "fourth axis"),
        (CHANCES[:, :, :1], AFFINE, "two files of one volume"),
        (np.stack([CHANCES] * 2, axis=-1), AFFINE, "at most one of bands"),
        (CHANCES.astype(np.complex64), AFFINE, "complex"),
    ],
)
def test_scores_that_do_not_fit_are_refused(scores, affine, cause):
    write("images/a.nii.gz", IMAGE)
    write("scores/a.nii.gz", scores, affine)
    assert cause in refusal(status=1)


def test_a_mask_must_cover_its_truth():
    write("truth/a.nii.gz", TRUTH)
    write("masks/a.nii.gz", np.pad(TRUTH, 2), moved(-2, -2, -2), TURNS[30])
    assert evaluated("masks", "--truth", "truth")[0]["hd95"] == 0
    write("masks/a.nii.gz", TRUTH[2:], moved(2, 0, 0))
    assert "only a part" in run("evaluate", "masks", "--truth", "truth", status=1)


def test_a_qform_that_contradicts_the_sform():
    image = nibabel.Nifti1Image(IMAGE, AFFINE)
    for affine in AFFINE, OBLIQUE:  # nibabel follows the one, and ITK may follow the other
        image.set_qform(OBLIQUE, "scanner")
        write("images/a.nii.gz", image)
        write("scores/a.nii.gz", CHANCES, affine)
        assert_array_equal(refined(), TRUTH)
    mirrored = moved(21, 0, 0, scale=(-1, 1, 1))
    image.set_qform(mirrored, "scanner")
    write("images/a.nii.gz", image)
    write("scores/a.nii.gz", CHANCES, mirrored)
    assert "qform" in refusal()


def test_only_a_qform_or_no_affine_at_all():
    image = nibabel.Nifti1Image(IMAGE, None)
    write("images/a.nii.gz", image)
    write("scores/a.nii.gz", CHANCES)
    assert_array_equal(refined(), TRUTH)
    image.set_qform(AFFINE, "scanner")
    write("images/a.nii.gz", image)
    write("scores/a.nii.gz", CHANCES, turn=TURNS[43])
    assert_array_equal(refined(), TRUTH)


@pytest.mark.parametrize(
    "labels",
    [
        TRUTH,
        TRUTH.astype(np.float64),
        TRUTH[..., None],
        nibabel.Nifti1Image(TRUTH.astype(np.float32), AFFINE, dtype=np.uint8),
        nibabel.Nifti1Image(TRUTH.astype(np.float32), AFFINE, dtype=np.int16),
    ],
)
def test_label_maps_in_any_type_need_no_option(labels):
    case(scores=labels)
    assert_array_equal(read_mask(Path("scores/a.nii.gz")).T, TRUTH)
    assert_array_equal(refined(), TRUTH)


def test_whole_numbers_with_slopes_are_not_taken_for_labels():
    case(scores=np.rint(CHANCES[..., 1] * np.linspace(60, 90, 22)[:, None, None]).astype(np.uint8))
    assert "--scores-are" in refusal(status=2)


def test_bare_arrays_are_aligned_where_their_shape_tells():
    write("images/a.nii.gz", IMAGE)
    for scores in CHANCES, CHANCES.T, np.moveaxis(CHANCES, -1, 0):
        save("scores/a.npy", scores)
        assert_array_equal(refined(), TRUTH)
    image, chances, _ = scan((20, 18, 20))
    write("images/a.nii.gz", image)
    save("scores/a.npy", chances)
    assert "save both as NIfTI" in refusal()


def test_the_fourth_axis_holds_bands_in_their_own_units():
    write("a.nii", np.stack([IMAGE, IMAGE * 0.5, IMAGE / 1e4], axis=-1))
    write("vector.nii", voxels("a.nii")[:, :, :, None])
    for name in "a.nii", "vector.nii":
        values = open_image(Path(name)).colors(ImageOptions(), True).values
        assert values.shape == (12, 18, 22, 3)
        assert np.ptp(values.astype(int), axis=-1).max() <= 1


def test_colour_voxels():
    colors = np.random.default_rng(0).integers(0, 256, (*TRUTH.shape, 3), np.uint8)
    write("a.nii.gz", colors.view([(band, "u1") for band in "RGB"])[..., 0])
    assert_array_equal(open_image(Path("a.nii.gz")).pixels(True), colors.transpose(2, 1, 0, 3))


@pytest.mark.parametrize("damage", ["header", "half", "trailer", "checksum", "content"])
def test_a_damaged_file_is_refused(damage):
    case()
    whole = (path := Path("images/a.nii.gz")).read_bytes()
    damaged = {
        "header": whole[:60],
        "half": whole[: len(whole) // 2],
        "trailer": whole[:-3],
        "checksum": whole[:-8] + bytes(4) + whole[-4:],
        "content": gzip.compress(gzip.decompress(whole)[:-99]),
    }
    path.write_bytes(damaged[damage])
    line = refusal()
    assert "images/a.nii.gz" in line
    assert "cut short" in line


def test_segment_writes_scans_that_refine_reads():
    case(np.stack([IMAGE, -IMAGE], axis=-1), affine=OBLIQUE)
    run("segment", "images", "-o", "layer", "--ids", "ids")
    assert voxels("layer/a.nii.gz").shape == (*TRUTH.shape, 2)
    assert_allclose(nibabel.load("ids/a.nii.gz").affine, OBLIQUE, atol=1e-4)
    for layer in "layer", "ids":
        assert_array_equal(refined("--segments", layer), TRUTH)


@pytest.mark.parametrize("metric", ["hd95", "surface_dice"])
def test_tune_scores_a_turned_truth_as_evaluate_does(metric):
    for name in "abcd":
        write(f"images/{name}.nii", IMAGE)
        write(f"scores/{name}.nii", np.roll(CHANCES, 1, axis=2))
        write(f"truth/{name}.nii", TRUTH, turn=[(0, -1), (1, 1), (2, -1)])
    command = "tune images scores --truth truth -o a.toml --budget 1 --model densecrf"
    table = CliRunner().invoke(cli, [*command.split(), "--metric", metric]).stdout
    (expected,) = evaluated("scores", "--truth", "truth")
    assert expected["hd95"] == pytest.approx(5)  # two slices
    assert ["network", f"{expected[metric]:.2f}"] in map(str.split, table.splitlines())


def test_figures_for_each_case_and_class_reach_every_output():
    write("truth/a.nii.gz", TRUTH)
    write("masks/a.nii.gz", TRUTH % 2)
    write("images/a.nii.gz", IMAGE, turn=TURNS[20])
    outputs = "--csv", "a.csv", "--html", "a.html", "--images", "images"
    (result,) = evaluated("masks", "--truth", "truth", *outputs)
    diagonal = pytest.approx(np.linalg.norm([22 * 0.8, 18 * 0.9, 12 * 2.5]), abs=1e-3)
    found = [(each["image"], each["id"], each["dice"], each["hd95"]) for each in result["cases"]]
    assert found == [("a", 1, 100, 0), ("a", 2, 0, diagonal)]
    (row,) = csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert [float(row[key]) for key in ("dice", "dice_1", "hd95_2")] == [50, 100, diagonal]
    page = Path("a.html").read_text()
    assert all(text in page for text in ("HD95, mm", "a: class 2", "slice 3"))


def test_an_overlay_shows_the_slices_that_changed():
    rough = TRUTH.copy()
    rough[5, 5, [1, 4]] = 0
    case(scores=rough)
    assert_array_equal(refined("--overlays", "overlays"), TRUTH)
    sheet = np.asarray(Image.open("overlays/a.png"))
    height = round(512 * 18 * 0.9 / (22 * 0.8))
    assert (sheet.shape[0] // height, sheet.shape[1] // 512) == (3, 2)
    changes = np.array_split(sheet[-height:-40].astype(int), 2, axis=1)
    assert all((panel[..., 0] - panel[..., 1] > 150).any() for panel in changes)


def test_slices_look_alike_in_every_orientation():
    marked = np.zeros_like(TRUTH)
    marked[-1, 0, 4] = 1  # at the patient's left, in front
    for turn in TURNS:
        write("a.nii", marked, turn=turn)
        raster = open_raster(Path("a.nii"), "a mask")
        view, labels = View.of(raster.size, raster.spacing, raster.scan), raster.array[...]
        (index,) = view.most(3, labels > 0)
        assert view.size == (512, 471)
        assert view.mask(labels, index)[0, -1] == 1
