"""Builds the core's objects, and starts and stops them. A command opens and imports only the parts that it needs."""

from core.app.installation import Installation
from core.app.services import open_assistant, open_memory
from core.app.store import Store, open_store

__all__ = ["Installation", "Store", "open_assistant", "open_memory", "open_store"]
