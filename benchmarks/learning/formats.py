"""The benchmark's two files: the labelled chats, and the result of a run with the judge's verdicts."""

from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator

from core import InputError
from core.chat.commands import classify_text
from core.domain.clock import find_zone

DEFAULT_CHATS = Path(__file__).with_name("chats.json")
BOT = "Whilom"


class ChatMessage(BaseModel):
    id: str
    conversation: str
    time: AwareDatetime
    speaker: str
    text: str = Field(pattern=r"\S")


class CurrentLabel(BaseModel):
    fact: str
    sources: list[str]


class EndedLabel(BaseModel):
    fact: str
    why: str
    by: str | None
    """The message that ends the fact, or None if it lapses by its date."""


class NeverLabel(BaseModel):
    claim: str
    source: str


class Question(BaseModel):
    text: str
    asked_at: AwareDatetime
    answer: str
    wrong: str


class Person(BaseModel):
    name: str
    timezone: str
    messages: list[ChatMessage] = Field(min_length=1)
    current: list[CurrentLabel]
    ended: list[EndedLabel]
    never: list[NeverLabel]
    questions: list[Question]

    @property
    def own_messages(self) -> list[ChatMessage]:
        return [message for message in self.messages if message.speaker != BOT]

    @property
    def scored_at(self) -> datetime:
        """The time of the first question, or of the last message if there are no questions."""
        return min((question.asked_at for question in self.questions), default=self.messages[-1].time)

    @model_validator(mode="after")
    def _check_chat(self) -> Self:
        if find_zone(self.timezone) is None:
            raise ValueError("the timezone should be a name such as Asia/Seoul")
        if len({message.id for message in self.messages}) < len(self.messages):
            raise ValueError("each message needs an id of its own")
        for before, message in pairwise([None, *self.messages]):
            if message.speaker not in (self.name, BOT):
                raise ValueError(f"the speaker of {message.id} should be {self.name} or {BOT}")
            if before and message.time <= before.time:
                raise ValueError(f"{message.id} should be later than the message before it")
            has_question = before and (before.speaker, before.conversation) == (self.name, message.conversation)
            if message.speaker == BOT and not has_question:
                raise ValueError(f"the reply {message.id} should follow a message of the person in its conversation")
            if classify_text(message.text).is_command:
                raise ValueError(f"{message.id} is a command, which this benchmark does not run, so leave it out")
        return self


class Chats(BaseModel):
    people: list[Person] = Field(min_length=1)


class StoredFact(BaseModel):
    text: str
    kind: str
    core: bool
    source: str | None
    since: str
    until: str | None
    reason: str | None = None
    """Why the fact ended: the reason that Whilom recorded, or `lapsed`."""
    ended_by: str | None = None


class Cost(BaseModel):
    calls: int
    characters: int


class Outcome(BaseModel):
    """What Whilom made of one person's chat."""

    person: Person
    held: list[StoredFact]
    ended: list[StoredFact]
    costs: dict[str, Cost]
    """By the id of the message. An import has one entry for all of its messages."""
    set_aside: int
    answers: list[str] = []


class Verdict(BaseModel):
    id: str
    note: str


class CurrentVerdict(Verdict):
    stated_by: list[str]
    complete: bool


class HeldVerdict(Verdict):
    quality: Literal["good", "false", "stale", "trivial", "unclear", "repeat"]


class DueVerdict(Verdict):
    asserted_by: list[str]
    ended_as: list[str]


class NeverVerdict(Verdict):
    asserted_by: list[str]


class YesNoVerdict(Verdict):
    correct: bool


class Verdicts(BaseModel):
    current: list[CurrentVerdict]
    held: list[HeldVerdict]
    due: list[DueVerdict]
    endings: list[YesNoVerdict]
    never: list[NeverVerdict]
    answers: list[YesNoVerdict]


class Run(BaseModel):
    imported: bool
    outcomes: list[Outcome] = Field(min_length=1)
    judge: str = ""
    verdicts: list[Verdicts] = []
    """One for each outcome. Each of its lists is in the order of the items that it judges."""

    def save(self, file: Path) -> None:
        file.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def read[T: BaseModel](file: Path, shape: type[T]) -> T:
    try:
        return shape.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as UTF-8 text: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise InputError(f"{file} is not in the benchmark's format. At {place}: {first['msg']}.") from None
