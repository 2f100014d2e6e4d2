"""Draw image | network | spcrf | truth: python sample_data/picture.py MASKS PICTURE [STEM]..."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import spcrf
from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.report.pictures import overlay

FOLDER = Path(__file__).parent
TITLES = ("Image", "Network (simulated scores)", "After spcrf", "Truth")
WIDTH, GAP, HEADING = 440, 8, 40


def panels(stem: str, masks: Path) -> list[Image.Image]:
    image = np.asarray(Image.open(FOLDER / "images" / f"{stem}.jpg"))
    scores = np.load(FOLDER / "scores" / f"{stem}.npy")
    network = spcrf.refine(image, scores, model="densecrf", iterations=0).labels
    refined, truth = (read_mask(folder / f"{stem}.png") for folder in (masks, FOLDER / "labels"))
    pictures = [image, *(overlay(image, labels) for labels in (network, refined, truth))]
    size = (WIDTH, WIDTH * image.shape[0] // image.shape[1])
    return [Image.fromarray(each).resize(size, Image.Resampling.LANCZOS) for each in pictures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", type=Path, help="the folder that spcrf refine wrote")
    parser.add_argument("picture", type=Path, help="the .jpg or .png to write")
    parser.add_argument("stems", nargs="*", default=["coffee", "collage_9"])
    arguments = parser.parse_args()

    rows = [panels(stem, arguments.masks) for stem in arguments.stems]
    height = HEADING + sum(row[0].height + GAP for row in rows)
    sheet = Image.new("RGB", (GAP + len(TITLES) * (WIDTH + GAP), height), "#10131a")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(22)
    for column, title in enumerate(TITLES):
        left, top = GAP + column * (WIDTH + GAP), HEADING
        draw.text((left + WIDTH / 2, HEADING / 2), title, "white", font, anchor="mm")
        for row in rows:
            sheet.paste(row[column], (left, top))
            top += row[column].height + GAP
    arguments.picture.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(arguments.picture, quality=88, subsampling=0)


if __name__ == "__main__":
    main()
