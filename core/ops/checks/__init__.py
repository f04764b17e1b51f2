"""The checks of `whilom doctor`. Each returns what it found, or raises a `WhilomError` that names the fix.

No check changes anything that Whilom stores.
"""

NO_MODEL_MESSAGE = (
    "No model is set, so Whilom stores, recalls and quotes. To add one, set OPENAI_API_KEY or OPENAI_BASE_URL."
)


class CheckWarning(Exception):
    """Whilom works, but less well than it could. The message names the fix."""


class CheckSkipped(Exception):
    """There is nothing to check, or another failure is in the way."""
