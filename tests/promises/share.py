"""Which of a list of cases a run takes."""

import os


def share(cases, in_ci):
    """The first few, or all of them with `PROMISES_TIMES` above 1."""
    return list(cases)[: None if int(os.environ.get("PROMISES_TIMES") or 1) > 1 else in_ci]
