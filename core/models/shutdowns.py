"""When a model is shut down. The dates are those in `types/shared/chat_model.py` of OpenAI's SDK, version 3.76."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

_ANNOUNCED = {
    "2025-07-28": "o1-preview",
    "2025-10-27": "o1-mini",
    "2026-02-17": "chatgpt-4o-latest",
    "2026-03-26": "gpt-4-0125-preview gpt-4-turbo-preview gpt-4-0314",
    "2026-07-23": "gpt-5.1-codex gpt-5.1-chat-latest gpt-5-chat-latest",
    "2026-08-10": "gpt-5.3-chat-latest gpt-5.2-chat-latest",
    "2026-09-28": "gpt-3.5-turbo-1106",
    "2026-10-23": "gpt-4.1-nano o4-mini o3-mini o1 gpt-4o-2024-05-13 gpt-4-turbo gpt-4-1106-preview gpt-4 gpt-4-0613 "
    "gpt-3.5-turbo gpt-3.5-turbo-0125",
    "2026-12-11": "gpt-5 gpt-5-mini gpt-5-nano o3",
    "2027-01-14": "gpt-4.1 gpt-4.1-mini gpt-4o gpt-4o-mini",
    "2027-04-01": "gpt-5.4-nano gpt-5.1",
}
_BY_MODEL = {model: date.fromisoformat(day) for day, models in _ANNOUNCED.items() for model in models.split()}


def shutdown_date(model: str, listed: object = None) -> date | None:
    """The `shutdown_date` that the server lists for a model, or else the one that OpenAI announced for its name."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(listed, str):
            return date.fromisoformat(listed[:10])
        if isinstance(listed, int):
            return datetime.fromtimestamp(listed, UTC).date()
    name = model.removeprefix("openai/")
    return _BY_MODEL.get(name) or _BY_MODEL.get(re.sub(r"-\d{4}-\d\d-\d\d$", "", name))
