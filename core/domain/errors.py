"""Whilom's exceptions. Their messages never contain a person's text."""

import traceback
from pathlib import Path


class WhilomError(Exception):
    """Shown to the operator as one line, with no traceback."""


class SetupError(WhilomError):
    """A setting is missing or wrong. The message names the setting and the fix."""


class InputError(WhilomError):
    """An argument or a file cannot be used. The message names the cause and the fix."""


class Outage(WhilomError):
    """A service is unavailable. The job is not at fault, so it waits and no failed attempt is counted."""


class JournalOutage(Outage):
    """The journal's database is unavailable, so not even an error reply can be stored."""


class ModelFailure(WhilomError):
    """The model is reachable, but returned nothing usable for this request."""


class PromptTooLong(ModelFailure):
    """The prompt does not fit the model's context."""


class ContentFiltered(ModelFailure):
    """The provider's content filter refused the prompt or withheld the answer. Asking again would not help."""


class NoSpeechApi(ModelFailure):
    """The server has no speech API, or no such speech model."""


class Undeliverable(WhilomError):
    """An adapter can never send this reply (the channel is gone, say), so it is not tried again."""


class Unfetchable(WhilomError):
    """An adapter cannot read an attachment."""


class NotAllowed(Exception):
    """An allow-list rejected the message, and nothing of it is stored."""


class SourcesChanged(Exception):
    """A message was erased after a job read it, so the job must start again."""


class LeaseLost(Exception):
    """Another process has taken over this job."""


def describe(error: BaseException) -> str:
    """Describe an error for the log. A library's message may quote a person, so give only its type and location."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, WhilomError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    location = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return type(error).__name__ + location
