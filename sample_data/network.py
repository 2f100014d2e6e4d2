"""Score the photographs with a real network: python -m sample_data.network DATA/train/salient

The network is a frozen DINOv2-small with a small head, which learns to find the main object.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from recipe.heads import features, fit_head

FOLDER = Path(__file__).parent
STEMS = ("astronaut", "coffee")
SIDE, EVERY = 224, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with images/ and labels/ of 0 and 1")
    data = parser.parse_args().data
    torch.manual_seed(0)

    paths = sorted((data / "images").iterdir())[::EVERY]
    photographs = [FOLDER / "images" / f"{stem}.jpg" for stem in STEMS]
    inputs = torch.cat(list(features("dinov2", SIDE, paths + photographs)))
    size = (2 * inputs.shape[3], 2 * inputs.shape[2])
    masks = (Image.open(data / "labels" / f"{path.stem}.png") for path in paths)
    truths = torch.tensor(np.stack([mask.resize(size, Image.Resampling.NEAREST) for mask in masks]))
    head = fit_head(inputs, truths, torch.arange(len(paths)), classes=2)

    (FOLDER / "network").mkdir(exist_ok=True)
    with torch.no_grad():
        for stem, logits in zip(STEMS, head(inputs[len(paths) :]), strict=True):
            np.save(FOLDER / "network" / f"{stem}.npy", logits.half().contiguous().numpy())


if __name__ == "__main__":
    main()
