"""A chat completion, read from one body or from the chunks of a stream."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from core.models import output


@dataclass
class Call:
    id: str | None
    name: str = ""
    written: Any = ""
    """The arguments: JSON text, which some servers send already parsed."""

    @property
    def arguments(self) -> dict[str, Any]:
        """Empty if they cannot be read, so that the tool tells the model what it needs."""
        with suppress(ValueError):
            return self.written if isinstance(self.written, dict) else dict(output.json_object(self.written))
        return {}


@dataclass
class Completion:
    text: str = ""
    refusal: str = ""
    calls: list[Call] = field(default_factory=list)
    finish_reason: str | None = None
    tokens: int = 0
    """The server's count for the prompt and the answer, if it gave one."""
    has_choice: bool = False
    _open_calls: dict[int | None, Call] = field(default_factory=dict)

    def add(self, part: Any) -> None:
        """A chunk may have no choice: Azure's first one has none, nor has the one with the usage."""
        if usage := part.get("usage"):
            # Not added up, since some servers put the running total into every chunk.
            both = (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)
            self.tokens = max(usage.get("total_tokens") or 0, both)
        for choice in (part.get("choices") or [])[:1]:
            said = choice.get("delta") or choice.get("message") or {}
            self.has_choice = True
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self.text += _text_of(said.get("content") or "")
            self.refusal += said.get("refusal") or ""
            for piece in said.get("tool_calls") or []:
                self._add_to_call(piece)

    def _add_to_call(self, piece: Any) -> None:
        call, function = self._open_calls.get(piece.get("index")), piece.get("function") or {}
        # Not every server numbers its calls.
        if call is None or (function.get("name") and call.name and (not call.id or piece.get("id") != call.id)):
            call = self._open_calls[piece.get("index")] = Call(piece.get("id"))
            self.calls.append(call)
        call.name = call.name or function.get("name") or ""
        written = function.get("arguments") or ""
        call.written = written if isinstance(written, dict) else call.written + written


def _text_of(content: Any) -> str:
    """A list of parts may hold reasoning beside the text."""
    return content if isinstance(content, str) else "".join(p["text"] for p in content if p.get("type") == "text")
