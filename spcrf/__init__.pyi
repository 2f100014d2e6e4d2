from ._shared.errors import InputError as InputError
from .instances.cutouts import cut_out as cut_out
from .instances.refining import refine_instances as refine_instances
from .instances.result import Instances as Instances
from .metrics import Evaluation as Evaluation
from .metrics import compare as compare
from .metrics import evaluate as evaluate
from .refining.refinement import refine as refine
from .refining.result import Refinement as Refinement
from .superpixels.segmentation import segment as segment
from .superpixels.segmentation import segment_filter as segment_filter
from .training import Training as Training
from .training import train as train
from .tuning import Tuning as Tuning
from .tuning import tune as tune

__version__: str
