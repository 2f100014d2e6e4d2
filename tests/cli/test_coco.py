"""COCO files in and out, held to pycocotools."""

import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.ndimage import gaussian_filter

import spcrf
from spcrf.instances.patches import Patch
from spcrf_cli.datasets.coco import CocoSplit
from spcrf_cli.datasets.coco_images import ImageFinder
from spcrf_cli.formats import coco_masks, json_stream
from tests.cli.helpers import contents, run, save, start, wait_for
from tests.instances.objects import SHAPE, scene

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools' own

IMAGE, MASKS, TRUTHS = scene()
HEIGHT, WIDTH = SHAPE


def packed(mask):
    runs = rle.encode(np.asfortranarray(mask, np.uint8))
    return runs | {"counts": runs["counts"].decode()}


def listed(mask):
    flat = np.concatenate([[False], mask.ravel("F"), [not mask[-1, -1]]])
    return {"size": SHAPE, "counts": np.diff(np.flatnonzero(np.diff(flat)), prepend=0).tolist()}


def write(name, content):
    Path(name).write_text(json.dumps(content), encoding="utf-8-sig" if name == "in.json" else None)


def dataset(segmentations, names=("a.png",)):
    annotations = [
        {"image_id": image, "category_id": 1, "segmentation": each, "iscrowd": 0}
        for each in segmentations
        for image in range(len(names))
    ]
    return {
        "annotations": [
            {"id": 10 + n, "area": 500, "bbox": [0, 0, 1, 1], **each}
            for n, each in enumerate(annotations)
        ],
        "info": {"by": "Zoë", "hash": 2**100},
        "images": [
            {"id": n, "file_name": name, "height": HEIGHT, "width": WIDTH}
            for n, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": "disc"}],
    }


def results(masks=MASKS, **fields):
    return [{"category_id": 1, "segmentation": packed(m), "score": 0.9, **fields} for m in masks]


def refine(*options, status=0, images="images", output="out.json"):
    return run("refine", images, "in.json", "--instances", "-o", output, *options, status=status)


def output():
    return json.loads(Path("out.json").read_bytes())


@pytest.fixture(autouse=True)
def image(workdir):
    save("images/a.png", IMAGE)


def test_an_annotation_file_keeps_all_but_masks_boxes_and_areas():
    square = [[95, 32, 145, 32, 145, 82, 95, 82], [1, 1, 2, 2]]
    given = dataset([packed(MASKS[0]), listed(MASKS[1]), square, listed(MASKS[3]), []])
    given["annotations"][3]["iscrowd"] = 1
    given["annotations"][0]["attributes"] = {"occluded": True}
    write("in.json", given)
    assert "3 annotations refined; unchanged: 1 of crowds, 1 without a mask" in refine()

    expected = spcrf.refine_instances(IMAGE, [*MASKS[:2], coco_masks.decode(square, SHAPE)])
    loaded, found, given = COCO("out.json"), output(), json.loads(json.dumps(given))
    for old, new, mask in zip(given["annotations"], found["annotations"], expected, strict=False):
        assert (loaded.annToMask(new) == mask).all()
        assert (new["area"], new["bbox"]) == (mask.sum(), rle.toBbox(packed(mask)).tolist())
        assert type(new["segmentation"]) is type(old["segmentation"])
        old.update({key: new[key] for key in ("segmentation", "bbox", "area")})
    assert json.dumps(found) == json.dumps(given)


def test_results_score_higher_in_pycocotools():
    write("truth.json", dataset(map(packed, TRUTHS)))
    write("in.json", results(image_id=0))
    assert "give --annotations FILE" in refine(status=2)
    refine("--annotations", "truth.json")

    def average_precision(detections):
        truth = COCO("truth.json")
        scoring = COCOeval(truth, truth.loadRes(detections), "segm")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        return scoring.stats[0]

    assert average_precision("out.json") > average_precision(results(image_id=0)) + 0.1
    assert "bbox" not in output()[0]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("000000000139.png", {"image_id": 139}),
        ("val/COCO_val2014_000000000139.png", {"image_id": 139}),
        ("cat.v2.png", {"image_id": "cat.v2"}),
        ("7.png", {"image_id": 7, "file_name": "7.png"}),
        ("day/a.png", {"image_id": 1, "file_name": "C:\\data\\day\\a.jpg"}),
        ("day/b.png", {"image_id": 1, "file_name": "b.png"}),
    ],
)
def test_results_find_their_images(name, fields):
    save("images/a.png", IMAGE[:9])
    save(f"images/{name}", IMAGE)
    write("in.json", results(MASKS[3:], **fields))
    refine("--iterations", 0)
    assert output() == results(MASKS[3:], **fields, area=MASKS[3].sum())


def test_a_namesake_in_another_folder_is_not_taken():
    save("images/day2/b.png", IMAGE)
    write("in.json", dataset([packed(MASKS[3])], ["day1/b.png", "../../c.png"]))
    assert refine(status=1).count("is missing") == 2
    write("in.json", dataset([packed(MASKS[3])], ["day1/a.png", "day2/a.png"]))
    assert "lead to one file" in refine(status=2)


def test_no_detections_is_no_error_but_only_boxes_is():
    write("in.json", [{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 1}])
    assert "boxes cannot be refined" in refine(status=2)
    write("in.json", [])
    refine()
    assert output() == []


def test_a_failure_costs_only_its_own_image_and_so_does_an_edit():
    given = dataset(map(packed, MASKS[2:]), ["a.png", "b.png"])
    write("in.json", given)
    assert "its image b.png is missing" in refine(status=1)
    assert not Path("out.json").exists()
    save("images/b.png", IMAGE)
    assert "1 written, 1 up to date" in refine()
    refine("--cutouts", "cut")
    assert set(contents("cut")) == {
        "a.png",
        "b.png",
        "a/10.png",
        "a/12.png",
        "b/11.png",
        "b/13.png",
    }
    before = output()["annotations"]
    del given["annotations"][0]
    write("in.json", given)
    assert "1 written, 1 up to date" in refine()
    assert output()["annotations"] == before[1:]


def test_one_image_or_a_list_leaves_the_others_as_they_are():
    write("in.json", given := dataset([packed(MASKS[2])], ["a.png", "b.png"]))
    Path("list.txt").write_text("a")
    for images, options in ("images/a.png", []), ("images", ["--list", "list.txt"]):
        assert "1 annotations refined; unchanged: 1 of other" in refine(*options, images=images)
        assert output()["annotations"][1] == given["annotations"][1]


def test_a_killed_run_resumes_to_the_same_file():
    names = [f"{number:02}.png" for number in range(12)]
    for seed, name in enumerate(names):
        save(f"images/{name}", scene(seed)[0])
    write("in.json", dataset(map(packed, MASKS), names))
    with start("refine", Path("images").absolute(), "in.json", "-o", "out.json", "-j1") as process:
        wait_for(Path(".spcrf/out.json.parts/refined/01.jsonl").exists)
        process.kill()
    assert not Path("out.json").exists()
    assert ", 0 up to date" not in refine("-j1")
    refine("-j2", output="whole.json")
    assert Path("out.json").read_bytes() == Path("whole.json").read_bytes()


def test_no_input_is_written_over():
    write("in.json", results(image_id=0))
    write("truth.json", dataset([]))
    write("mine.json", {})
    Path("link.json").symlink_to("in.json")
    before = contents(".")
    for name in "in.json", "link.json", "truth.json":
        message = refine("--annotations", "truth.json", "--overwrite", output=name, status=2)
        assert "would replace its input" in message
    assert "did not write this" in refine(output="mine.json", status=2)
    assert "-o out.json" in refine(output="folder", status=2)
    assert contents(".") == before


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        (packed(MASKS[0, 1:]), "its mask is 89 x 150 but the image is 90 x 150"),
        ({"size": SHAPE, "counts": [5, 5]}, "do not fill the image"),
        ({"size": SHAPE, "counts": "ab"}, "cut short"),
        ({"size": SHAPE}, "neither RLE nor polygons"),
        ([[0, 0, 1e9, 0, 5, 5]], "far outside"),
        ([[0.1, 0.1, 0.5, 0.1, 0.5, "a"]], "neither RLE nor polygons"),
        ("mask.png", "neither RLE nor polygons"),
    ],
)
def test_a_bad_mask_is_named(segmentation, message):
    write("in.json", dataset([segmentation]))
    text = refine(status=1)
    assert "in.json: annotation 10 of images/a.png" in text
    assert message in text


@pytest.mark.parametrize("text", ['[{"a": 1}', '{"shapes": []}', "[1]", "[] []", '{"images": 3}'])
def test_a_bad_file_is_named(text):
    Path("in.json").write_text(text)
    assert refine(status=2).startswith("Error: in.json: ")


def test_images_of_another_size_are_refused():
    save("images/a.png", IMAGE[::2, ::2])
    write("in.json", dataset([[[5, 5, 20, 5, 20, 20]]]))
    assert "it is 45 x 75 but in.json says 90 x 150" in refine(status=1)


def test_polygons_fill_the_very_pixels_that_they_outline(rng):
    for sigma in np.linspace(0, 3, 40):
        mask = gaussian_filter(rng.normal(size=(23, 31)), sigma) > rng.normal(-0.02, 0.02)
        polygons = coco_masks.encode(Patch.of(mask), mask.shape, like=[])
        assert (rle.decode(rle.merge(rle.frPyObjects(polygons, 23, 31))) == mask).all()


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_stream_reads_what_json_does_wherever_it_is_cut(size, monkeypatch):
    monkeypatch.setattr(json_stream, "_READ", size)
    values = [123456.5e-7, '"]\\é' * 60, {"a": [None, True] * 30}, -(10**90), float("inf"), []] * 3
    stream = json_stream.JsonStream(io.StringIO(json.dumps({"k": values, "l": []}, indent=1)))
    assert {key: list(stream.items()) for key in stream.keys()} == {"k": values, "l": []}  # noqa: SIM118
    stream.finish()


def test_memory_does_not_grow_with_the_annotations(monkeypatch):
    monkeypatch.setattr(json_stream, "_READ", 2**12)

    def peak(count):
        write("in.json", results(MASKS[:1], image_id="a") * count)
        split = CocoSplit(Path("in.json"), ImageFinder(Path("images"), [], []), None)
        tracemalloc.start()
        split.split(Path("parts"))
        assert sum(b"counts" in piece for piece in split.joined(Path("parts"))) == count
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1500) < peak(150) + 100_000  # Holding them would take about a megabyte more.
