"""The script that pydensecrf's users write: IMAGES SCORES OUTPUT WORKERS.

It resizes with OpenCV rather than PyTorch, whose import alone would take seconds.
"""

import sys
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
from pydensecrf.densecrf import DenseCRF2D
from pydensecrf.utils import unary_from_softmax

cv2.setNumThreads(1)


def refine(images: Path, output: Path, scores: Path) -> None:
    image = cv2.imread(str(images / f"{scores.stem}.jpg"))
    height, width = image.shape[:2]
    coarse = np.load(scores).astype(np.float32)
    logits = np.stack([cv2.resize(plane, (width, height)) for plane in coarse])
    odds = np.exp(logits - logits.max(axis=0))

    crf = DenseCRF2D(width, height, len(logits))
    crf.setUnaryEnergy(unary_from_softmax(odds / odds.sum(axis=0)))
    crf.addPairwiseGaussian(sxy=1, compat=3)
    crf.addPairwiseBilateral(sxy=67, srgb=3, rgbim=image, compat=4)
    labels = np.argmax(crf.inference(10), axis=0).reshape(height, width)
    cv2.imwrite(str(output / f"{scores.stem}.png"), labels.astype(np.uint8))


if __name__ == "__main__":
    images, scores, output = map(Path, sys.argv[1:4])
    output.mkdir()
    job = partial(refine, images, output)
    if scores.is_file():
        job(scores)
    else:
        with Pool(int(sys.argv[4])) as pool:
            pool.map(job, sorted(scores.glob("*.npy")), chunksize=1)
