"""Draw the manual's pictures: python sample_data/picture.py FOLDER"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import spcrf
from spcrf_cli.report.examples import Example
from spcrf_cli.report.pictures import overlay
from spcrf_cli.report.sheets import sheet

FOLDER = Path(__file__).parent
WIDTH, GAP, HEADING, SQUARE = 400, 8, 40, 16


def photograph(stem: str) -> np.ndarray:
    return np.asarray(Image.open(FOLDER / "images" / f"{stem}.jpg"))


def refined(stem: str, scores: str, **options: object) -> np.ndarray:
    logits = np.load(FOLDER / scores / f"{stem}.npy")
    return spcrf.refine(photograph(stem), logits, fit="stretch", **options).labels


def table(titles: Sequence[str], rows: Iterable[Sequence[np.ndarray]]) -> Image.Image:
    panels = [[Image.fromarray(each) for each in row] for row in rows]
    heights = [WIDTH * row[0].height // row[0].width for row in panels]
    size = GAP + len(titles) * (WIDTH + GAP), HEADING + sum(heights) + GAP * len(panels)
    page = Image.new("RGB", size, "#10131a")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(22)
    for column, title in enumerate(titles):
        left, top = GAP + column * (WIDTH + GAP), HEADING
        draw.text((left + WIDTH / 2, HEADING / 2), title, "white", font, anchor="mm")
        for row, height in zip(panels, heights, strict=True):
            page.paste(row[column].resize((WIDTH, height), Image.Resampling.LANCZOS), (left, top))
            top += height + GAP
    return page


def before_and_after() -> Image.Image:
    choices = {"iterations": 0}, {"model": "densecrf"}, {}
    rows = (
        [overlay(photograph(stem), refined(stem, "network", **each)) for each in choices]
        for stem in ("coffee", "astronaut")
    )
    return table(("The network", "A plain dense CRF", "spcrf"), rows)


def on_checks(cutout: np.ndarray) -> np.ndarray:
    squares = (np.indices(cutout.shape[:2]) // SQUARE).sum(axis=0) % 2
    ground = Image.fromarray((255 - 40 * squares).astype(np.uint8)).convert("RGBA")
    return np.asarray(Image.alpha_composite(ground, Image.fromarray(cutout)).convert("RGB"))


def cutouts() -> Image.Image:
    image, coarse = photograph("astronaut"), refined("astronaut", "network", iterations=0)
    masks = coarse, spcrf.refine(image, coarse > 0).labels, refined("astronaut", "network")
    row = [on_checks(spcrf.cut_out(image, mask)) for mask in masks]
    return table(("A coarse mask", "Refined from that mask", "Refined from its scores"), [row])


def overlay_sheet() -> Image.Image:
    masks = refined("coffee", "scores", iterations=0), refined("coffee", "scores")
    names = (FOLDER / "classes.txt").read_text().split()
    page = Image.fromarray(sheet(Example(photograph("coffee"), None, *masks, None), names))
    page.thumbnail((3 * WIDTH, 3 * WIDTH), Image.Resampling.LANCZOS)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them, such as docs")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    pictures = {"before-after": before_and_after, "cutout": cutouts, "overlay": overlay_sheet}
    for name, draw in pictures.items():
        draw().save(folder / f"{name}.jpg", quality=80, optimize=True)


if __name__ == "__main__":
    main()
