"""When an unfinished answer may be shown.

Some chat templates open the reasoning tag themselves, so only a whole answer shows whether it began with reasoning.
"""

import re
import time
from collections.abc import Callable

from core.models import output

_FIRST_HOLD_SECONDS = 0.5
_REASONING_MODEL = re.compile(r"r1|qwq|qwen-?3|deepseek|think|reason|glm|minimax|kimi|nemotron|exaone", re.IGNORECASE)
_MUSING = re.compile(
    r"\bthe user\b|用户|\A\W*(?:(?:okay|alright|hmm|first|so)\b\W*(?:so|let|i need)|let me think|we need to|thinking)",
    re.IGNORECASE,
)


class Drafts:
    """What one model's answers have shown so far."""

    def __init__(self) -> None:
        self._reasons: bool | None = None

    def shown_to(self, on_draft: Callable[[str], None], model: Callable[[], str]) -> Callable[[str], None]:
        """Takes one answer's text as it grows."""
        began, last = 0.0, ""

        def offer(text: str) -> None:
            nonlocal began, last
            if self._reasons or not text:
                return
            began, draft = began or time.monotonic(), output.draft(text)
            if self._reasons is None and (
                time.monotonic() - began < _FIRST_HOLD_SECONDS
                or _REASONING_MODEL.search(model())
                or _MUSING.search(draft)
            ):
                return
            if draft and draft != last:
                on_draft(last := draft)

        return offer

    def learn_from(self, whole: str) -> None:
        """A tool call without text shows nothing, and a model that has reasoned once may do so again."""
        if whole.strip():
            self._reasons = self._reasons or output.starts_in_reasoning(whole)

    def is_unfinished_reasoning(self, text: str, model: str) -> bool:
        """Whether a text that was cut off is reasoning whose closing tag never came."""
        if output.closes_reasoning(text):
            return False
        if self._reasons is None:
            return bool(_REASONING_MODEL.search(model) and _MUSING.search(text))
        return self._reasons
