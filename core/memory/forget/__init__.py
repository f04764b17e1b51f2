"""The one way by which anything is erased: for a command, an edit, a deletion, a pause or an uninstall."""

from core.journal.erasure import Targets
from core.memory.forget.eraser import Eraser, queue

__all__ = ["Eraser", "Targets", "queue"]
