"""The checks of `whilom doctor`. Each returns what it found, or raises a `WhilomError` that names the fix.

None changes anything that Whilom stores.
"""


class CheckWarning(Exception):
    """Whilom works, but less well than it could. The message names the fix."""


class CheckSkipped(Exception):
    """There is nothing to check, or another failure is in the way."""
