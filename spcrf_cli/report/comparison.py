"""Several folders of predictions, scored against one truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spcrf._shared.typing import Doubles
from spcrf.metrics import FIGURES, Difference, Evaluation, compare
from spcrf_cli.report.legend import Legend

REPORT_WIDTHS = (1, 2, 3, 5, 7, 10, 15, 20)  # of the trimap curve


@dataclass(frozen=True)
class Comparison:
    """The `results` of the folders called `names`. The first is the one to beat."""

    names: Sequence[str]
    results: Sequence[Evaluation]
    stems: Sequence[str]
    class_names: Sequence[str] = ()
    unit: str = "pixels"  # of distances

    @property
    def figures(self) -> tuple[str, ...]:
        return self.results[0].scorer.figures

    @property
    def titles(self) -> list[str]:
        return [self.title(figure) for figure in self.figures]

    @property
    def case_figures(self) -> list[str]:
        return [figure for figure in self.figures if FIGURES[figure].by_case]

    def title(self, figure: str) -> str:
        return FIGURES[figure].title + f", {self.unit}" * FIGURES[figure].is_distance

    def by_case(self, result: Evaluation) -> Iterator[dict[int, list[float]]]:
        """Yield for each image the `case_figures` of each class that it scores."""
        tables = np.stack([result.per_image_and_class(f) for f in self.case_figures], axis=-1)
        for table in tables:
            yield {int(i): table[i].tolist() for i in np.flatnonzero(~np.isnan(table[:, 0]))}

    @property
    def is_pair(self) -> bool:
        return len(self.results) > 1

    @cached_property
    def ends(self) -> Doubles:
        """(2, N): each image's MeanIOU in the first folder and in the last."""
        return np.array([self.results[end].per_image() for end in (0, -1)])

    @cached_property
    def classes(self) -> list[int]:
        """The ids that occur in the truth or in any prediction."""
        seen = (np.flatnonzero(each.true_pixels + each.predicted_pixels) for each in self.results)
        return sorted({int(label) for labels in seen for label in labels})

    @cached_property
    def differences(self) -> list[dict[str, Difference]]:
        """For each folder after the first, how each figure has changed."""
        first, *others = self.results
        return [{name: compare(first, other, name) for name in self.figures} for other in others]

    def class_name(self, label: int) -> str:
        return Legend(self.class_names).name(label)

    def per_class(self, figure: str = "mean_iou") -> Doubles:
        """Return a row for each folder and a column for each of `classes`."""
        table = np.full((len(self.results), self.classes[-1] + 1), np.nan)
        for row, result in zip(table, self.results, strict=True):
            values = result.per_class(figure)[: len(row)]
            row[: len(values)] = values
        return table[:, self.classes]

    def method(self) -> str:
        """Say what the figures are of."""
        first = self.results[0]
        in_truth = np.count_nonzero(first.true_pixels)
        classes = (
            f"the {in_truth} {'class' if in_truth == 1 else 'classes'} in the truth"
            if first.mean_over == "truth"
            else "the classes in the truth or the prediction"
        )
        images = f"{len(self.stems):,} {'image' if len(self.stems) == 1 else 'images'}"
        method = f"Percent, from counts pooled over {images}; means over {classes}."
        if self.case_figures:
            method += (
                f"\nDice, HD95 and surface Dice (within {first.scorer.tolerance:g} {self.unit}) "
                "are means over the cases, then over the classes but 0."
            )
        return method
