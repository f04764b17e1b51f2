"""What an error from a model server means. The server's own words may quote the prompt, and are not passed on."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from core.domain.clock import now
from core.domain.errors import ContentFiltered, Outage, PromptTooLong
from core.llm.endpoint import Endpoint
from core.llm.features import Feature, Refused, named_in

_MAX_PAUSE_SECONDS = 600
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|too many tokens|prompt is too long|input.{0,20}too (long|large)"
    r"|input token count.{0,30}exceeds",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content.(filter|policy|management|exists risk)|prohibited.content|flagged", re.IGNORECASE)
_BAD_KEY = re.compile(r"(invalid|incorrect).{0,3}api.key|api.key not valid|pass a valid api.key", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"model.{0,80}(not found|not exist)|(invalid|unknown|not a valid) model", re.IGNORECASE)
_UNPAID = re.compile(r"credit|billing|quota", re.IGNORECASE)


class Trouble(Outage):
    """A time-out or an internal error: the server may be failing, or only this one request."""


class ErrorInBody(Exception):
    """An error inside a response with the status 200, as a gateway reports one after it has sent its headers."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body


def may_pass(error: BaseException) -> bool:
    """Whether the same request may succeed a moment later."""
    status = _status(error) or 0
    return isinstance(error, openai.APIConnectionError) or status in (408, 409, 429) or status >= 500


def is_too_long(error: BaseException) -> bool:
    status = _status(error)
    return status == 413 or (status in (None, 400, 422, 500) and bool(_TOO_LONG.search(_complaint(error))))


def rejects_key(error: BaseException) -> bool:
    """Gemini says so with a 400."""
    return _status(error) == 401 or (_status(error) in (400, 403) and bool(_BAD_KEY.search(_complaint(error))))


def pause_asked_for(error: openai.APIStatusError) -> float:
    """The seconds in Retry-After, up to a limit: the operator may raise a quota before the day is out."""
    headers, seconds = error.response.headers, 0.0
    with suppress(KeyError, TypeError, ValueError):
        seconds = (parsedate_to_datetime(headers["retry-after"]) - now()).total_seconds()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
    return min(seconds, _MAX_PAUSE_SECONDS) if seconds > 0 else 0


def meaning(error: Exception, endpoint: Endpoint, used: list[Feature]) -> Exception:
    """Whilom's own error for what the SDK raised on a request with these features."""
    if isinstance(error, TimeoutError):
        return Trouble(f"The model gave no answer within {endpoint.timeout:g} s.")
    if isinstance(error, openai.APIConnectionError):
        return Outage(f"The model server cannot be reached. Start it, or correct {endpoint.url_setting}.")
    if isinstance(error, openai.APIError | ErrorInBody):
        return _meaning_of_complaint(error, endpoint, used)
    unreadable = f"The model server's answer is no chat completion. Check {endpoint.url_setting}."
    if suspects := [each for each in used if each in (Feature.RESPONSES_API, Feature.STREAM)]:
        return Refused(unreadable, *suspects)
    return Trouble(unreadable)


def _meaning_of_complaint(error: Exception, endpoint: Endpoint, used: list[Feature]) -> Exception:
    status, complaint = _status(error), _complaint(error)
    shorten = f"Lower {endpoint.context_setting}."
    if is_too_long(error):
        return PromptTooLong(f"The prompt is longer than the model's context. {shorten}")
    # Unlike other 429s, this one does not pass: the request alone is more than a minute's quota.
    if status == 429 and "request too large" in complaint.lower():
        return PromptTooLong(f"The request is larger than the quota of tokens a minute. {shorten}")
    if status in (None, 400, 403) and _FILTERED.search(complaint):
        return ContentFiltered("The model server's content filter refused the request.")
    refused = f"The model server refused the request{f' (HTTP {status})' if status else ''}."
    named = named_in(complaint, used, endpoint.options)
    if Feature.RESPONSES_API in used and status in (401, 403, 404, 405, 501):
        return Refused(refused, Feature.RESPONSES_API, complaint=complaint)
    if status is None:
        named = [each for each in named if each is not Feature.STREAM]  # "The stream broke" refuses nothing.
    if named and status in (None, 400, 404, 422, 500, 501) and not rejects_key(error):
        return Refused(refused, *named, complaint=complaint)
    outage = _outage(error, endpoint)
    if status in (400, 422, 501):
        return Refused(refused, complaint=complaint, outage=outage)
    if status is None:
        return Trouble("The model server reported an error in place of its answer.")
    return outage or (Trouble if status == 500 else Outage)(f"The model server is not serving (HTTP {status}).")


def _outage(error: Exception, endpoint: Endpoint) -> Outage | None:
    status, complaint = _status(error), _complaint(error)
    if status == 403 or rejects_key(error):
        return Outage(f"The model server refused the key (HTTP {status}). Correct {endpoint.key_setting}.")
    if status == 404 or _NO_SUCH_MODEL.search(complaint):
        return Outage(
            f"The model server has no such model or path (HTTP {status}). "
            f"Check {endpoint.model_setting}, and that {endpoint.url_setting} ends in /v1."
        )
    if status == 402 or (status != 429 and _UNPAID.search(complaint)):
        return Outage(f"The model server is not serving (HTTP {status}). Check the account's credit.")
    return None


def _status(error: BaseException) -> int | None:
    """The HTTP status, which OpenRouter gives as the `code` of an error inside a 200."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code
    body = getattr(error, "body", None)
    code = str(body.get("code")) if isinstance(body, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else None


def _complaint(error: BaseException) -> str:
    return _words(getattr(error, "body", None) or getattr(error, "message", ""))


def _words(body: Any) -> str:
    """The text of an error's body, of any shape, without the fields in which servers echo the request."""
    if isinstance(body, dict):
        body = [value for name, value in body.items() if name not in ("input", "flagged_input", "failed_generation")]
    if isinstance(body, list):
        return " ".join(filter(None, map(_words, body)))
    return "" if body is None else str(body)
