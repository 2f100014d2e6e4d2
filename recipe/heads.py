"""Real networks' scores for the training images, from small heads on frozen backbones.

Each image is scored by a head that never saw it, so the scores err as a user's do.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional
from transformers import AutoModel

VOID = 255
BACKBONES = {"dinov2": "facebook/dinov2-small", "resnet": "microsoft/resnet-18"}
# Each head's sets, which share their classes. BSDS has regions, not classes, so it has none.
TASKS = (("voc",), ("salient", "davis"), ("ccp",))
# A backbone and the side of the square that it sees: for VOC, and for the larger sets.
VOC_VIEWS = (("dinov2", 448), ("dinov2", 336), ("resnet", 448), ("resnet", 320))
OTHER_VIEWS = (("dinov2", 224), ("resnet", 320))
FOLDS, STEPS, BATCH = 3, 350, 8


@torch.no_grad()
def features(backbone: str, side: int, paths: Sequence[Path]) -> Iterator[torch.Tensor]:
    """Yield each image's (1, F, h, w) features, at a stride of 14 or 16."""
    model = AutoModel.from_pretrained(BACKBONES[backbone]).eval()
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    for path in paths:
        image = Image.open(path).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
        pixels = (torch.tensor(np.array(image))[None] / 255 - mean) / deviation
        output = model(pixels.permute(0, 3, 1, 2), output_hidden_states=True)
        if backbone == "dinov2":
            grid = output.last_hidden_state[:, 1:].unflatten(1, (side // 14, side // 14))
            yield grid.permute(0, 3, 1, 2)
        else:
            fine, coarse = output.hidden_states[-2:]
            coarse = functional.interpolate(coarse, fine.shape[2:], mode="bilinear")
            yield torch.cat([fine, coarse], 1)


def fit_head(inputs: torch.Tensor, truths: torch.Tensor, rows: torch.Tensor, classes: int):
    """Train a head, which doubles the resolution, on some rows of the features."""
    head = nn.Sequential(
        nn.Conv2d(inputs.shape[1], 64, 1),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Conv2d(64, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, classes, 1),
    ).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = rows[torch.randint(len(rows), (BATCH,))]
        logits = head(inputs[batch].contiguous(memory_format=torch.channels_last))
        optimizer.zero_grad()
        functional.cross_entropy(logits, truths[batch].long(), ignore_index=VOID).backward()
        optimizer.step()
        schedule.step()
    return head.eval()


def score_task(data: Path, sets: Sequence[str], backbone: str, side: int, out: Path) -> None:
    paths = [path for name in sets for path in sorted((data / name / "images").iterdir())]
    inputs = torch.cat(list(features(backbone, side, paths)))
    size = (2 * inputs.shape[3], 2 * inputs.shape[2])
    masks = (Image.open(path.parents[1] / "labels" / f"{path.stem}.png") for path in paths)
    truths = torch.tensor(np.stack([mask.resize(size, Image.Resampling.NEAREST) for mask in masks]))
    classes = int(truths[truths != VOID].max()) + 1
    # Folds are runs of images, so that the frames of one video stay together.
    folds = torch.arange(len(paths)) // 25 % FOLDS
    for fold in range(FOLDS):
        head = fit_head(inputs, truths, (folds != fold).nonzero()[:, 0], classes)
        for row in (folds == fold).nonzero()[:, 0].tolist():
            with torch.no_grad():
                logits = head(inputs[row : row + 1])[0]
            path = out / paths[row].parents[1].name / paths[row].stem / f"{backbone}_{side}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, logits.half().contiguous().numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of training sets")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    for sets in TASKS:
        for backbone, side in VOC_VIEWS if sets == ("voc",) else OTHER_VIEWS:
            score_task(arguments.data, sets, backbone, side, arguments.out)
            print(f"Scored {' and '.join(sets)} with {backbone} at {side}", flush=True)


if __name__ == "__main__":
    main()
