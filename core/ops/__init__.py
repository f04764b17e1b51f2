"""The operator's tasks: set-up, health checks, status, metrics, alerts, backups and retention."""

import lazy_loader  # type: ignore[import-untyped]

# `core` exports these two modules whole, and imports each on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["doctor", "setup"])
