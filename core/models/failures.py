"""What an error from a model server means. Its own words may quote the prompt, and are never passed on."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

import openai

from core.clock import now
from core.errors import ModelFailure, Outage, PromptTooLong
from core.models.endpoint import Endpoint
from core.models.features import Feature, Refused, named_in

REPORTED = "The model server reported an error in place of its answer."
_LONGEST_PAUSE = 600
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|too many tokens|prompt is too long|input.{0,20}too (long|large)",
    re.IGNORECASE,
)


class Trouble(Outage):
    """A time-out or an internal error: the server may be failing, or only this one request."""


def may_pass(error: BaseException) -> bool:
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    return isinstance(error, openai.APIConnectionError)


def is_too_long(error: BaseException) -> bool:
    if not isinstance(error, openai.APIStatusError) or error.status_code not in (400, 413, 422, 500):
        return False
    return error.status_code == 413 or bool(_TOO_LONG.search(str(error.body or error.message)))


def pause_asked_for(error: openai.APIStatusError) -> float:
    """The seconds in Retry-After, up to a limit: the operator may raise a quota before the day is out."""
    headers, seconds = error.response.headers, 0.0
    with suppress(KeyError, TypeError, ValueError):
        seconds = (parsedate_to_datetime(headers["retry-after"]) - now()).total_seconds()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
    return min(seconds, _LONGEST_PAUSE) if seconds > 0 else 0


def meaning(error: Exception, endpoint: Endpoint, used: list[Feature]) -> Exception:
    if isinstance(error, TimeoutError):
        return Trouble(f"The model gave no answer within {endpoint.timeout:g} s.")
    if isinstance(error, openai.APIConnectionError):
        return Outage(f"The model server cannot be reached. Start it, or correct {endpoint.url_setting}.")
    if isinstance(error, openai.APIStatusError):
        return _meaning_of_status(error, endpoint, used)
    # A gateway that has sent its headers reports an error in the body. ChatOpenAI raises that as a ValueError.
    if isinstance(error, openai.APIError) or any(isinstance(reported, dict) for reported in error.args):
        if _TOO_LONG.search(str(error)):
            return PromptTooLong("The prompt is longer than the model's context.")
        if named := named_in(str(error), [each for each in used if each is not Feature.STREAM]):
            return Refused("The model server refused the request.", named[0])
        return Trouble(REPORTED)
    if Feature.STREAM in used:
        return Refused("The model server sent no readable stream.", Feature.STREAM)
    return Trouble(f"The model server's answer is no chat completion. Check {endpoint.url_setting}.")


def _meaning_of_status(error: openai.APIStatusError, endpoint: Endpoint, used: list[Feature]) -> Exception:
    status, complaint = error.status_code, str(error.body or error.message)
    named = named_in(complaint, used)
    if is_too_long(error):
        return PromptTooLong("The prompt is longer than the model's context. Lower WHILOM_CONTEXT_TOKENS.")
    # Unlike other 429s, this one does not pass: the request alone is more than a minute's quota.
    if status == 429 and "request too large" in complaint.lower():
        return PromptTooLong("The request is larger than the quota of tokens a minute. Lower WHILOM_CONTEXT_TOKENS.")
    if status in (400, 403) and re.search(r"content.(filter|policy|management)|flagged", complaint, re.IGNORECASE):
        return ModelFailure("The model server's content filter refused the request.")
    if status in (401, 403) or re.search(r"(invalid|incorrect).{0,3}api.key|api.key not valid", complaint, re.I):
        return Outage(f"The model server refused the key (HTTP {status}). Correct {endpoint.key_setting}.")
    if named and status in (400, 404, 422, 500, 501):
        return Refused(f"The model server refused the request (HTTP {status}).", named[0])
    if status == 404 or re.search(r"model.{0,80}(not found|not exist)|(invalid|unknown) model", complaint, re.I):
        return Outage(
            f"The model server has no such model or path (HTTP {status}). "
            f"Check {endpoint.model_setting}, and that {endpoint.url_setting} ends in /v1."
        )
    if status in (400, 422, 501) and not re.search(r"credit|billing|quota", complaint, re.IGNORECASE):
        return Refused(f"The model server refused the request (HTTP {status}).", *used, certain=False)
    kind = Trouble if status == 500 else Outage
    return kind(f"The model server is not serving (HTTP {status}).")
