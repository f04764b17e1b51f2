"""The way of a message: `Whilom.receive` journals it, and `Answering.handle` takes it from there."""

from core.assistant.whilom import Whilom

__all__ = ["Whilom"]
