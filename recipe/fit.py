"""Train the network on the examples that `recipe.scenes` made, and write its weights."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tqdm

from spcrf.judge.network import Network
from spcrf.judge.weights import JudgeWeights, as_judge_weights
from spcrf.training.examples import Example
from spcrf.training.fitting import arrays_of, fit

NOTE = (
    "Trained on PASCAL VOC 2012, ECSSD, GrabCut, BSDS500, DAVIS and Clothing Co-Parsing, of which "
    "all but the last are published for research; see spcrf/judge/WEIGHTS.md."
)
RATE = 2e-3
STEPS_BETWEEN_SAVES = 250
# The CRF sees farther than the network. More of its vote raises MeanIOU on the choosing sets.
MORE_TRUST = 0.5


class Folder(Sequence):
    """Examples that stay on disk. More may arrive while the network trains."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.look_again()

    def look_again(self) -> None:
        self.paths = sorted(self.folder.glob("*.npy"))[:-1]  # The last may be half written.

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Example:
        return np.load(self.paths[index])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=lambda name: Folder(Path(name)))
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=as_judge_weights, help="weights to go on from")
    parser.add_argument("--steps", type=int, default=29_000)
    parser.add_argument("--rate", type=float, default=RATE)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()

    def progress(network: Network) -> None:
        bar.update()
        if bar.n % STEPS_BETWEEN_SAVES == 0:
            JudgeWeights(arrays_of(network), NOTE).save(given.out.with_suffix(".partial.npz"))
            given.examples.look_again()

    with tqdm.tqdm(total=given.steps, mininterval=10) as bar:
        settings = given.steps, given.rate, given.threads
        start = given.start and given.start.arrays
        arrays = fit(start, given.examples, *settings, progress=progress)
    arrays["head.bias"][-4:] += MORE_TRUST  # These four give each pixel's trust in the vote.
    JudgeWeights(arrays, NOTE).save(given.out)


if __name__ == "__main__":
    main()
