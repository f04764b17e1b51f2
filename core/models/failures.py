"""What an error from a model server means. Its own words may quote the prompt, and are never passed on."""

import re

import openai

from core.errors import Outage, PromptTooLong
from core.models.endpoint import Endpoint
from core.models.features import Feature, Refused, named_in

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|too many tokens|prompt is too long|input.{0,20}too long",
    re.IGNORECASE,
)


class Trouble(Outage):
    """A time-out or an internal error: the server may be failing, or only this one request."""


def meaning(error: Exception, endpoint: Endpoint, used: list[Feature]) -> Exception:
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return Trouble(f"The model gave no answer within {endpoint.timeout:g} s.")
    if isinstance(error, openai.APIConnectionError):
        return Outage(f"The model server cannot be reached. Start it, or correct {endpoint.url_setting}.")
    if not isinstance(error, openai.APIStatusError):
        if isinstance(error, openai.APIError) and _TOO_LONG.search(error.message):
            return PromptTooLong("The prompt is longer than the model's context.")
        # A stream that broke off, or a body that is no chat completion.
        if Feature.STREAM in used:
            return Refused("The model server sent no readable stream.", Feature.STREAM)
        return Trouble(f"The model server's answer is no chat completion. Check {endpoint.url_setting}.")
    status, complaint = error.status_code, str(error.body or error.message)
    named = named_in(complaint, used)
    if status in (400, 413, 422, 500) and (status == 413 or _TOO_LONG.search(complaint)):
        return PromptTooLong("The prompt is longer than the model's context. Lower WHILOM_CONTEXT_TOKENS.")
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
