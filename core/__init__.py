"""Whilom's core. Adapters, the command line and other programs use only the names listed in `__init__.pyi`.

Each name is imported on first use, so that a program loads only the libraries that it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
