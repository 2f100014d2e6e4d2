"""Fit a model's parameters to labelled images."""

from spcrf.tuning.arrays import tune
from spcrf.tuning.trials import Sample, Trials
from spcrf.tuning.tuner import DEFAULT_BUDGET, Tuner, Tuning

__all__ = ["DEFAULT_BUDGET", "Sample", "Trials", "Tuner", "Tuning", "tune"]
