"""What there is to look at without a truth: refine's last lines, its overlays, and comparisons."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.main import cli
from spcrf_cli.report.changes import MOST_VANISHED, Change, summary
from spcrf_cli.report.examples import Example
from spcrf_cli.report.legend import Legend
from spcrf_cli.report.pictures import tints
from spcrf_cli.report.sheets import SIDES, sheet
from tests.cli.helpers import refine, save, scene
from tests.cli.scans import scan, write
from tests.cli.test_report import AWKWARD, browse

pytestmark = pytest.mark.usefixtures("workdir")

IMAGE, _, TRUTH = scene()
SPECKED = TRUTH.copy()
SPECKED[15, 3:5] = 3
DENSECRF = "--model", "densecrf"


def compare(*arguments, status=0):
    result = CliRunner().invoke(cli, ["evaluate", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def specked(*stems):
    for stem in stems:
        save(f"images/{stem}.png", IMAGE)
        save(f"scores/{stem}.npy", np.float32(np.eye(4)[SPECKED].transpose(2, 0, 1) * 2 - 1.5))


def holds(picture, color):
    return (picture == color).all(axis=-1).any()


@pytest.mark.parametrize("shape", [(1, 1), (9, 14), (4, 5, 6)])
def test_a_change_counts_as_a_plain_loop_does(rng, shape):
    before, after = rng.integers(-1, 5, shape), rng.integers(-1, 3, shape)
    pairs = list(zip(before.flat, after.flat, strict=True))
    change = Change.of(before, after)
    assert change.before == Counter(old for old, _ in pairs if old >= 0)
    assert change.after == Counter(new for _, new in pairs if new >= 0)
    assert change.changed == sum(new not in (old, -1) for old, new in pairs)
    assert set(change.vanished) == set(before.flat) - set(after.flat) - {-1}


def test_refine_ends_with_what_changed_and_evaluate_agrees():
    specked("a")
    Path("names.txt").write_text("wall\ndoor\nlamp\nmoth\n")
    lines = refine(*DENSECRF, "--classes", "names.txt").splitlines()[-2:]
    changed = (read_mask(Path("out/a.png")) != SPECKED).mean()
    assert lines == [f"Changed {changed:.2%} of the pixels", "Vanished from a: moth (2 pixels)"]
    said = compare("scores", "out", "--classes", "names.txt").stdout
    assert [line.strip() for line in said.splitlines()[1:]] == lines
    assert "Changed" not in refine(*DENSECRF, "--classes", "names.txt")  # It is up to date.
    assert refine("--iterations", 0).endswith("Changed nothing\n")
    assert not refine(*DENSECRF, "-q")


def test_nodata_is_no_change_and_unknown_pixels_are_no_class():
    save("images/a.png", np.dstack([IMAGE, np.where(TRUTH == 2, 0, 255).astype(np.uint8)]))
    scribbles = np.full_like(TRUTH, 9)
    scribbles[20, 2:6], scribbles[20, 20:30] = 4, 5
    save("scores/a.png", scribbles)
    said = refine(*DENSECRF, "--scores-are", "labels", "--unknown", 9)
    assert said.endswith(f"Changed {1 - 14 / (TRUTH != 2).sum():.2%} of the pixels\n")


def test_a_long_list_of_vanished_classes_is_summed_up_but_names_them_all():
    after = np.zeros((1, 50), int)
    changes = {f"n{n}": Change.of(n * (np.arange(50)[None] < n), after) for n in range(1, 14)}
    lines = summary(changes)
    assert len(lines) == MOST_VANISHED + 2
    assert lines[0].endswith("most in n13 (26.00%)")
    assert lines[1] == "Vanished from n13: class 13 (13 pixels)"
    assert lines[-1].startswith("Vanished from 3 more: class 3 (1 image), class 2")


def test_an_overlay_has_before_and_after_and_a_legend():
    specked("a")
    refine(*DENSECRF, "--overlays", "pictures")
    picture = np.asarray(Image.open("pictures/a.png"))
    before, after, changed = np.array_split(picture[:-40], 3, axis=1)
    colors = Legend().colors
    assert [holds(panel, colors[3]) for panel in (before, after, changed)] == [True, False, False]
    assert holds(after, colors[2])
    assert (changed[..., 0].astype(int) - changed[..., 1] > 150).any()
    assert all(holds(picture[-40:], color) for color in colors[1:4])


def test_new_class_names_redraw_the_overlays():
    specked("a")
    pictures = []
    for names in "sky\nb\nc\nd", "background\nb\nc\nd":
        Path("names.txt").write_text(names)
        refine(*DENSECRF, "--overlays", "pictures", "--classes", "names.txt")
        pictures.append(np.asarray(Image.open("pictures/a.png")))
    painted = Legend(has_background=False).colors[0]
    assert [holds(picture, painted) for picture in pictures] == [True, False]


STREET, THINGS = np.repeat([[0], [1], [2], [3]], 8, axis=1), np.pad([[1, 2]], 2)


@pytest.mark.parametrize(
    ("names", "mask", "has_background"),
    [
        ((), STREET, False),
        ((), THINGS, True),
        ((), STREET.clip(max=1), True),
        (("road", "car"), THINGS, False),
        (("nose", "ear"), THINGS, False),
        (("__background__",), STREET, True),
        (("Unlabeled",), STREET, True),
    ],
)
def test_class_0_is_painted_unless_it_is_a_background(names, mask, has_background):
    layer = np.asarray(tints(mask, Legend.of(names, [mask])))
    assert (layer[mask == 0][:, :3].max() < 40) == has_background


@pytest.mark.parametrize("shape", [(1, 1), (3, 9000), (9000, 3)])
def test_a_sheet_of_any_shape_and_many_classes_stays_bounded(rng, shape):
    before, after = rng.integers(-1, 300, (2, *shape))
    picture = sheet(Example(np.zeros((*shape, 1), np.uint8), None, before, after), ["天" * 999])
    assert max(picture.shape) < 2 * SIDES[1]


def test_the_page_without_a_truth_works_in_a_browser():
    specked("a", AWKWARD)
    Path("names.txt").write_text("wall\ndoor\nlamp\n<i id=x>moth\n")
    refine(*DENSECRF, "--overlays", "out/pictures", "--probabilities", "out")
    compare("scores", "out", "--html", "a.html", "--images", "images", "--classes", "names.txt")
    seen = browse("a.html")
    assert sorted(seen["names"]) == sorted(["a", AWKWARD] * 2)
    assert (seen["injected"], seen["requests"], seen["overflow"]) == (0, 0, 0)
    assert seen["views"] == [["photo", "classes"], ["photo", "errors"], ["photo"]]
    assert "lost <i id=x>moth" in seen["text"]
    assert "IoU" not in seen["text"]


def test_scans_are_aligned_and_shown_by_their_changed_slices():
    *_, truth = scan()
    write("new/a.nii.gz", truth)
    truth[5, 5, 4] = 0
    write("old/a.nii.gz", truth, turn=[(0, -1), (2, 1), (1, 1)])
    shutil.copytree("new", "same")
    said = compare("old", "same", "new", "--html", "a.html").stdout
    assert f"Changed {1 / truth.size:.2%}" in said
    assert said.endswith("From same to new:\n  Changed nothing\n")
    assert "slice 4" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("masks", 2, "give --truth"),
        ("scores masks --json", 2, "give --truth"),
        ("masks scores", 2, "put a folder of masks last"),
        ("small masks", 1, "compare masks of one size"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, status, cause):
    specked("a")
    save("masks/a.png", TRUTH)
    save("small/a.png", TRUTH[:5])
    assert cause in compare(*arguments.split(), status=status).stderr
