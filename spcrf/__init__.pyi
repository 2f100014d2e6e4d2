from .errors import InputError as InputError
from .metrics import Evaluation as Evaluation
from .metrics import compare as compare
from .metrics import evaluate as evaluate
from .problem import Refinement as Refinement
from .refinement import refine as refine
from .superpixels.segmentation import segment as segment
from .superpixels.segmentation import segment_filter as segment_filter

__version__: str
