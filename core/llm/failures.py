"""Translate a model server's errors into Whilom's. The server's message may quote the prompt, so it is not logged."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from core.domain.clock import now
from core.domain.errors import ContentFiltered, Outage, PromptTooLong
from core.llm.endpoint import Endpoint
from core.llm.features import Feature, RequestRefused, mentioned_in

_MAX_RETRY_AFTER_SECONDS = 600
"""A longer Retry-After is not obeyed in full, because the operator may raise the quota in the meantime."""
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
    """A timeout or an internal error, which may affect the whole server or only this request."""


class ErrorInBody(Exception):
    """An error inside a response with status 200, which is how a gateway reports one after it has sent its headers."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body


def is_transient(error: BaseException) -> bool:
    """Whether the same request may succeed a moment later."""
    status = _status(error) or 0
    return isinstance(error, openai.APIConnectionError) or status in (408, 409, 429) or status >= 500


def is_too_long(error: BaseException) -> bool:
    status = _status(error)
    return status == 413 or (status in (None, 400, 422, 500) and bool(_TOO_LONG.search(_server_message(error))))


def rejects_key(error: BaseException) -> bool:
    """Whether the API key was rejected. Gemini reports that with status 400."""
    status = _status(error)
    return status == 401 or (status in (400, 403) and bool(_BAD_KEY.search(_server_message(error))))


def retry_after_seconds(headers: Mapping[str, str]) -> float:
    seconds = 0.0
    with suppress(KeyError, TypeError, ValueError):
        seconds = (parsedate_to_datetime(headers["retry-after"]) - now()).total_seconds()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
    return min(seconds, _MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0


def translate_error(error: Exception, endpoint: Endpoint, sent: list[Feature]) -> Exception:
    """Return Whilom's own error for what the SDK raised on a request with the `sent` features."""
    if isinstance(error, TimeoutError):
        return Trouble(f"The model gave no answer within {endpoint.timeout:g} s.")
    if isinstance(error, openai.APIConnectionError):
        if _uses_third_party_responses_api(endpoint, sent):
            return RequestRefused("The model server dropped a request to /responses.", Feature.RESPONSES_API)
        return Outage(f"The model server cannot be reached. Start it, or correct {endpoint.url_setting}.")
    if isinstance(error, openai.APIError | ErrorInBody):
        return _as_prompt_error(error, endpoint) or _as_refusal(error, endpoint, sent) or _as_outage(error, endpoint)
    unreadable = f"The model server's answer is no chat completion. Check {endpoint.url_setting}."
    if suspects := [feature for feature in sent if feature in (Feature.RESPONSES_API, Feature.STREAM)]:
        return RequestRefused(unreadable, *suspects)
    return Trouble(unreadable)


def _uses_third_party_responses_api(endpoint: Endpoint, sent: list[Feature]) -> bool:
    """Gateways without a working `/responses` fail there in many ways, while their Chat Completions API works."""
    return Feature.RESPONSES_API in sent and not (endpoint.provider and endpoint.provider.id == "openai")


def _as_prompt_error(error: Exception, endpoint: Endpoint) -> Exception | None:
    status, message = _status(error), _server_message(error)
    fix = f"Lower {endpoint.context_setting}."
    if is_too_long(error):
        return PromptTooLong(f"The prompt is longer than the model's context. {fix}")
    # Waiting does not help with this 429, because the request alone exceeds a minute's quota.
    if status == 429 and "request too large" in message.lower():
        return PromptTooLong(f"The request is larger than the quota of tokens a minute. {fix}")
    if status in (None, 400, 403) and _FILTERED.search(message):
        return ContentFiltered("The model server's content filter refused the request.")
    return None


def _as_refusal(error: Exception, endpoint: Endpoint, sent: list[Feature]) -> RequestRefused | None:
    """Return a refusal if the server may accept the request with other features."""
    status, message = _status(error), _server_message(error)
    reason = "The model server refused the request" + (f" (HTTP {status})." if status else ".")
    is_third_party = _uses_third_party_responses_api(endpoint, sent)
    lacks_responses_api = Feature.RESPONSES_API in sent and status in (401, 403, 404, 405, 501)
    if lacks_responses_api or (is_third_party and status not in (400, 422, 429)):
        return RequestRefused(reason, Feature.RESPONSES_API, server_message=message)
    suspects = mentioned_in(message, sent, endpoint.options)
    if status is None and Feature.STREAM in suspects:
        suspects.remove(Feature.STREAM)  # An error such as "The stream broke" does not refuse streaming.
    if suspects and status in (None, 400, 404, 422, 500, 501) and not rejects_key(error):
        return RequestRefused(reason, *suspects, server_message=message)
    if status in (400, 422, 501):
        outage = None if is_third_party else _as_account_error(error, endpoint)
        return RequestRefused(reason, server_message=message, outage=outage)
    return None


def _as_outage(error: Exception, endpoint: Endpoint) -> Outage:
    status = _status(error)
    if status is None:
        return Trouble("The model server reported an error in place of its answer.")
    error_type = Trouble if status == 500 else Outage
    return _as_account_error(error, endpoint) or error_type(f"The model server is not serving (HTTP {status}).")


def _as_account_error(error: Exception, endpoint: Endpoint) -> Outage | None:
    """Recognise a wrong key, an unknown model and an account without credit."""
    status, message = _status(error), _server_message(error)
    if status == 403 or rejects_key(error):
        return Outage(f"The model server refused the key (HTTP {status}). Correct {endpoint.key_setting}.")
    if status == 404 or _NO_SUCH_MODEL.search(message):
        return Outage(
            f"The model server has no such model or path (HTTP {status}). "
            f"Check {endpoint.model_setting}, and that {endpoint.url_setting} ends in /v1."
        )
    if status == 402 or (status != 429 and _UNPAID.search(message)):
        return Outage(f"The model server is not serving (HTTP {status}). Check the account's credit.")
    return None


def _status(error: BaseException) -> int | None:
    """Return the HTTP status. OpenRouter gives it as the `code` of an error inside a 200."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code
    body = getattr(error, "body", None)
    code = str(body.get("code")) if isinstance(body, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else None


def _server_message(error: BaseException) -> str:
    return _flatten(getattr(error, "body", None) or getattr(error, "message", ""))


def _flatten(body: Any) -> str:
    """Join the text in an error body of any shape, without the fields in which servers echo the request."""
    if isinstance(body, dict):
        body = [value for name, value in body.items() if name not in ("input", "flagged_input", "failed_generation")]
    if isinstance(body, list):
        return " ".join(filter(None, map(_flatten, body)))
    return "" if body is None else str(body)
