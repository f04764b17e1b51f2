"""Importing this module spares a process of the tests two costs that prove nothing when they are paid again."""

import gc
from functools import cache

import httpcore2

# Each model client would read every root certificate again, though the tests talk plain HTTP on loopback.
httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)
httpcore2.default_ssl_context(_trust_env=True)
# A full collection walks every object of the imported libraries, which takes a fifth of a second each time.
gc.freeze()
