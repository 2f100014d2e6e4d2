"""The API of pydensecrf on spcrf's engine: a program moves by changing its imports alone."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, ["densecrf", "eigen", "utils"], {"_installing": ["install"]}
)
