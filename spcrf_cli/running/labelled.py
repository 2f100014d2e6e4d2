"""Folders of images, scores and truths, checked and ready for `tune` or `train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from spcrf.refining import Setup, peak_bytes
from spcrf.tuning.labelled import Labelled, check_sample, common_classes
from spcrf.tuning.trials import KEPT_BYTES, Sample
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.inputs import LAYER, Reader
from spcrf_cli.datasets.pairing import Pair, Source
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.running import memory
from spcrf_cli.running.batch import Batch


def read_labelled(
    batch: Batch,
    inputs: Sequence[Source],
    truth: TruthFolder,
    image_options: ImageOptions,
    score_options: ScoreFileOptions,
    setup: Setup,
    metric: str,
) -> tuple[Labelled, int]:
    """Return the images, and how many of them can be worked on at once."""
    # Every file is read once now, so that none can fail an hour into the work.
    pairs = batch.pair(*inputs, truth.source)
    loader = _Loader(
        Reader(image_options, score_options.with_colors(truth.classes.colors)).decided(pairs),
        truth,
        setup,
    )
    facts = [fact for _, fact in batch.map(loader.check, pairs)]
    batch.check()
    classes = common_classes(count for count, _ in facts)
    truths = [pair[truth.source.role] for pair in pairs]
    scorer = truth.scorer(truths, classes, figures=[metric])
    for _ in batch.map(lambda pair: bool(truth.prepare(pair[truth.source.role], scorer)), pairs):
        pass
    batch.check()

    room = (memory.budget() - KEPT_BYTES) // max(size for _, size in facts)
    jobs = int(max(1, min(batch.cores, room)))
    return Labelled(lambda index: loader.load(pairs[index]), len(pairs), scorer, truths), jobs


@dataclass(frozen=True)
class _Loader:
    """Reads pairs of scores, an image, any layers, and the truth."""

    reader: Reader
    truth: TruthFolder
    setup: Setup

    def load(self, pair: Pair) -> Sample:
        inputs = self.reader.open(pair)
        return Sample(
            inputs.colors(),
            inputs.scores,
            self.truth.read(pair[self.truth.source.role], inputs.image.raster),
            inputs.options.spacing,
            [inputs.layer(path) for path in pair.all(LAYER)] or None,
        )

    def check(self, pair: Pair) -> tuple[int | None, int]:
        """Return the number of classes, if the scores show it, and the memory for a trial."""
        sample = self.load(pair)
        scores = sample.scores
        shape, bands = sample.colors.shape, sample.colors.values.shape[-1]
        size = peak_bytes(shape, len(scores.ids), bands, scribbles=scores.are_scribbles)
        # Lattices and first messages are kept from one trial to the next.
        return check_sample(sample, self.setup), 2 * size
