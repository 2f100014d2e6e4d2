from .errors import InputError as InputError
from .superpixels.segmentation import segment as segment
from .superpixels.segmentation import segment_filter as segment_filter

__version__: str
