from .arrays import train as train
from .trainer import DEFAULT_STEPS as DEFAULT_STEPS
from .trainer import Trainer as Trainer
from .trainer import Training as Training
