"""The errors that Whilom tells apart. Their messages never hold a person's text."""

import traceback
from pathlib import Path


class WhilomError(Exception):
    """Shown to the operator as one line, with no traceback."""


class SetupError(WhilomError):
    """A setting is missing or wrong. The message names the setting and the fix."""


class InputError(WhilomError):
    """An argument or a file cannot be used. The message names the cause and the fix."""


class Outage(WhilomError):
    """A service is away. The work is sound, so it waits and counts no failed attempt."""


class JournalOutage(Outage):
    """The service that is away is the journal's database, so not even an apology can be stored."""


class ModelFailure(WhilomError):
    """The model is there, but gave nothing usable for this request."""


class PromptTooLong(ModelFailure):
    """The prompt does not fit the model's context."""


class ContentFiltered(ModelFailure):
    """The provider's content filter refused the prompt or withheld the answer. Asking again would not help."""


class Undeliverable(WhilomError):
    """An adapter can never send this reply (the channel is gone, say), so it is not tried again."""


class Unfetchable(WhilomError):
    """An adapter cannot read an attachment."""


class NotAllowed(Exception):
    """An allow-list keeps the message out, and nothing of it is stored."""


class SourcesChanged(Exception):
    """A message that the work had read was erased meanwhile, so the work starts again."""


class LeaseLost(Exception):
    """Another process has taken over this job."""


def describe(error: BaseException) -> str:
    """An error for the log. A library's message may quote a person, so only its type and place are given."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, WhilomError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return type(error).__name__ + place
