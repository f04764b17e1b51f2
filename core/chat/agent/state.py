"""What the agent's steps are given (`Turn`), and what they pass on to each other (`State`)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.channels import UntrackedValue

from core.chat.adapter import Outlet
from core.chat.agent.web import WebPage, WebSearchClient
from core.chat.attachments import voice
from core.chat.attachments.reader import AttachmentContents, Transcribe
from core.chat.bursts import Burst
from core.chat.results import Result
from core.config.settings import Settings
from core.domain.jobs import ReplyJob
from core.domain.memories import Memory
from core.domain.messages import Overheard
from core.domain.records import Message, MessageKind
from core.llm.chat import ChatModel
from core.llm.scheduler import RequestScheduler
from core.llm.speech import SpeechModel
from core.memory.conversation import TurnMemory
from core.memory.service import MemoryService
from core.storage.budgets import Budgets

_ASKS_TO_SAVE_OR_ERASE = re.compile(
    r"(?:^|[.!?,:]\s|\b(?:please|(?:can|could|will|would) you|to|and|also|don't|do not)\s)\s*"
    r"(?:remember|memori[sz]e|note|save|forget|erase|delete|keep in mind|(?:make|take) a note)\b"
    r"|(?:기억|메모|저장|삭제)\s?(?:좀\s?)?해(?!\?|요\?)|잊어|잊지|지워|적어\s?[줘둬주]",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True, kw_only=True)
class Services:
    """What all turns share."""

    settings: Settings
    memory: MemoryService
    model: ChatModel | None
    scheduler: RequestScheduler
    budgets: Budgets
    web: WebSearchClient | None
    speech: SpeechModel | None = None

    def transcriber(self, account_id: int) -> Transcribe | None:
        return voice.transcriber(self.speech, self.budgets, account_id)


@dataclass(frozen=True)
class Turn:
    """LangGraph's runtime context. The model cannot change it, and so cannot choose whose memory is read."""

    services: Services
    outlet: Outlet
    job: ReplyJob
    memory: TurnMemory
    burst: Burst

    @property
    def message(self) -> Message:
        return self.memory.message

    @property
    def asks_to_save_or_erase(self) -> bool:
        """Judged by English and Korean phrases. A message in any other language counts as not asking."""
        return bool(_ASKS_TO_SAVE_OR_ERASE.search(self.message.text))


@dataclass(frozen=True)
class ExternalContext:
    """What a turn reads beside the memory: the thread around its message, forwards and files. None of it is learned."""

    thread: Sequence[Overheard] = ()
    forwards: Sequence[Message] = ()
    files: AttachmentContents = field(default_factory=AttachmentContents)
    message_ids: frozenset[int] = frozenset()
    """The journal's ids of the thread's messages, of the forwards, and of the message whose files these are."""

    def __bool__(self) -> bool:
        return bool(self.thread or self.forwards or self.files.texts or self.files.images)

    @property
    def platform_ids(self) -> list[str]:
        return [post.id for post in self.thread]


@dataclass(frozen=True)
class ChannelContext:
    """The channel that a turn is in, if it has a memory or a moderator's instructions."""

    account_id: int
    name: str
    has_memory: bool
    instructions: Message | None


@dataclass(frozen=True)
class UnconfirmedNote:
    text: str
    wrong_id: str = ""
    wrong_text: str = ""
    """With `wrong_id`, the memory that the note would correct."""


@dataclass(frozen=True)
class ErasureRequest:
    words: str
    last_messages: int


@dataclass(frozen=True)
class ToolEffects:
    """What a tool call did beside giving its text to the model. It is the artifact of the tool's message."""

    source_ids: frozenset[int] = frozenset()
    memories: Sequence[Memory] = ()
    pages: Sequence[WebPage] = ()
    unconfirmed_note: UnconfirmedNote | None = None
    erasure: ErasureRequest | None = None
    notices: Sequence[Result] = ()
    """The outcome in Whilom's own words. It follows the answer, whatever the model says there."""


class State(TypedDict, total=False):
    """Only `turns` is checkpointed. All text is in untracked channels, so that no checkpoint outlives an erasure."""

    turns: list[int]
    """The ids of the conversation's latest messages."""
    history: Annotated[list[Message], UntrackedValue]
    names: Annotated[dict[int, str], UntrackedValue]
    memories: Annotated[list[Memory], UntrackedValue]
    channel: Annotated[ChannelContext | None, UntrackedValue]
    external: Annotated[ExternalContext, UntrackedValue]
    steps: Annotated[list[BaseMessage], UntrackedValue]
    """The model's tool calls and their results."""
    source_ids: Annotated[frozenset[int], UntrackedValue]
    """Every stored message that the model has been shown."""
    notices: Annotated[list[Result], UntrackedValue]
    outcome: Annotated[str | Result, UntrackedValue]
    """The model's answer, or one in Whilom's own words."""
    reply: Annotated[Message | None, UntrackedValue]
    """The answer once it is stored."""


def tool_effects(steps: Sequence[BaseMessage]) -> list[ToolEffects]:
    return [step.artifact for step in steps if isinstance(step, ToolMessage) and step.artifact]


def channel_memories(state: State) -> list[Memory]:
    """What recall and the tools have found in channel memory."""
    found = (memory for effects in tool_effects(state["steps"]) for memory in effects.memories)
    return [memory for memory in (*state["memories"], *found) if memory.channel]


def has_channel_text(state: State) -> bool:
    """Whether the prompt has a channel's memories, or a moderator's instructions for it."""
    channel = state["channel"]
    return bool(channel_memories(state) or (channel and channel.instructions))


def web_pages(state: State) -> list[WebPage]:
    return [page for effects in tool_effects(state["steps"]) for page in effects.pages]


def erasure_request(state: State) -> ErasureRequest | None:
    return next((e.erasure for e in reversed(tool_effects(state["steps"])) if e.erasure), None)


def unconfirmed_notes(state: State) -> list[UnconfirmedNote]:
    return list(dict.fromkeys(e.unconfirmed_note for e in tool_effects(state["steps"]) if e.unconfirmed_note))


def has_untrusted_content(state: State) -> bool:
    """Whether words that are not the person's own may be steering the model, directly or through an earlier reply."""
    return (
        bool(state["external"] or web_pages(state) or has_channel_text(state))
        or len(state["names"]) > 1
        or any(turn.borrowed for turn in state["history"])
        or any(memory.kind == MessageKind.ROOM_NOTE for memory in state["memories"])
    )
