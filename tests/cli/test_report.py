import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import spcrf
from spcrf_cli.report.comparison import Comparison
from spcrf_cli.report.examples import Example
from spcrf_cli.report.page import as_html
from tests.cli.test_evaluate import SHIFTED, TRUTH, folders, run, save  # noqa: F401
from tests.conftest import missing

AWKWARD = "<i id='x'>\"R&D\""

# Runs in the page: uses it as a reader would, and writes down what it then shows.
PROBE = """<script>addEventListener("load", () => {
  const all = (query) => [...document.querySelectorAll(query)];
  const shown = () => [...new Set(all(".frame img").filter((e) => e.checkVisibility())
    .map((e) => e.className))];
  const slider = all(".frame input")[0];
  slider.value = 20;
  slider.dispatchEvent(new Event("input", {bubbles: true}));
  const seen = {
    clip: getComputedStyle(all(".right")[0]).clipPath,
    names: all("figcaption .name").map((e) => e.textContent),
    classes: all(".classes tbody th").map((e) => e.title),
    injected: all("#x").length,
    widths: [...new Set(all("img").map((e) => e.naturalWidth))],
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    requests: performance.getEntriesByType("resource").length,
    text: document.body.innerText,
    views: all(".views input").map((e) => (e.click(), shown())),
  };
  document.body.textContent = JSON.stringify(seen);
});</script>"""


def browse(page):
    if not (chromium := shutil.which("chromium")):
        missing("chromium is not on PATH")
    probed = Path("probed.html").absolute()
    probed.write_bytes(Path(page).read_bytes() + PROBE.encode())
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--user-data-dir=profile",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    dom = subprocess.run([chromium, *flags, probed.as_uri()], capture_output=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.stdout.decode(), re.S)[1]))


def test_the_page_works_in_a_browser():
    for folder, mask in ("truth", TRUTH), ("before", TRUTH), ("after", SHIFTED):
        save(f"{folder}/{AWKWARD}.png", mask)
    shutil.copytree("truth", "images")
    Path("classes.txt").write_text("<i id=x>sky\nroad\n")
    run("before after --truth truth --classes classes.txt --html report.html --images images")

    seen = browse("report.html")
    assert seen["names"] == ["deep/b", "a", AWKWARD]
    assert sorted(seen["classes"]) == ["<i id=x>sky", "road"]
    assert (seen["injected"], seen["requests"], seen["overflow"]) == (0, 0, 0)
    assert seen["widths"] == [6]
    assert "20%" in seen["clip"]
    assert seen["views"] == [
        ["photo", "classes"],
        ["photo", "errors"],
        ["photo", "truth"],
        ["photo"],
    ]
    assert "2 improved, 1 harmed, 0 unchanged" in seen["text"]


@pytest.mark.parametrize(
    "truth", [TRUTH, np.zeros_like(TRUTH), np.array([TRUTH] * 5), np.tile(TRUTH, 400)]
)
@pytest.mark.parametrize("predictions", ["mask.npy", "mask.npy truth.npy", "truth.npy truth.npy"])
def test_any_comparison_makes_a_page(truth, predictions):
    save("truth.npy", truth)
    save("mask.npy", np.ones_like(truth))
    run(f"{predictions} --truth truth.npy --html report.html --images truth.npy")
    page = re.sub('src="[^"]*"', "", Path("report.html").read_text(encoding="utf-8"))
    assert "Confusion" in page
    assert not re.search(r"\b(nan|inf)\b", page)


def test_folders_that_score_alike_still_get_pictures():
    run("before before --truth truth --html report.html")
    assert Path("report.html").read_text(encoding="utf-8").count("<figure>") == 2


def test_a_bad_image_is_named_and_the_page_is_still_written():
    shutil.copytree("truth", "images")
    save("images/a.png", TRUTH[:3])
    result = run("before after --truth truth --html report.html --images images", status=1)
    assert "a.png: its shape is (3, 6)" in result.stderr
    assert Path("report.html").read_text(encoding="utf-8").count('class="photo"') == 1


def test_the_page_shows_only_the_ends_of_paths():
    for place in "secret/old/masks", "secret/new/masks":
        shutil.copytree("after", place)
    run("secret/old/masks secret/new/masks --truth truth --html report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert str(Path("old/masks")) in page
    assert "secret" not in page


def test_the_page_stays_small_for_many_images_and_classes(rng):
    truths = list(rng.integers(1000, size=(600, 2, 3)))
    sets = [[np.where(rng.random((2, 3)) < 0.3, 0, truth) for truth in truths] for _ in range(2)]
    results = [spcrf.evaluate(masks, truths, classes=1000, confusion=True) for masks in sets]
    comparison = Comparison(["a", "b"], results, [str(index) for index in range(600)])
    page = as_html(comparison, lambda i: Example(None, truths[i], sets[0][i], sets[1][i]))
    assert len(page) < 100_000
