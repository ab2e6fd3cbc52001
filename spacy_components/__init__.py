"""spaCy components, a corpus reader, and conversions to and from Docs.

spaCy imports this package in every pipeline, so its names are loaded on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
