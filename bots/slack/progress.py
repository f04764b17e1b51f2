"""How far an answer has got. It stands in the journal, since the next attempt may be another process's."""

from dataclasses import dataclass

from core import Assistant


@dataclass
class Progress:
    assistant: Assistant
    key: str
    again: bool
    """An earlier attempt may have sent something without hearing back."""
    draft: str
    """The `ts` of the draft on Slack; or "?" and the time at which one was asked for; or nothing."""

    @classmethod
    async def begin(cls, assistant: Assistant, delivery_id: str) -> "Progress":
        key = f"{delivery_id}:sending"
        earlier = (await assistant.kept(key)).get(key)
        if earlier is None:
            await assistant.keep(key, "")
        return cls(assistant, key, earlier is not None, earlier or "")

    async def note_draft(self, draft: str) -> None:
        self.draft = draft
        await self.assistant.keep(self.key, draft)

    async def end(self) -> None:
        await self.assistant.keep(self.key, None)
