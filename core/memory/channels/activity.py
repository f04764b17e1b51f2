"""What was said in channels during a period, and who has answered on a topic. Nothing is stored about either."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from core.domain import words
from core.domain.common_words import COMMON_TERMS, EVERYDAY_TERMS
from core.domain.memories import Memory, Scope
from core.domain.records import Message, MessageKind
from core.domain.secrets import sanitize
from core.memory.channels import reading
from core.memory.channels.service import Channels
from core.memory.learning.small_talk import is_small_talk
from core.memory.recall import Query, Recall, cues
from core.storage.journal import Db, Journal, accounts, channel_activity, facts, messages, related

MAX_MESSAGES = 3000
_MAX_PAUSE = timedelta(minutes=30)
"""Outside threads, a longer pause starts a new discussion."""
_SAME_VISIT, _MIN_ABSENCE = timedelta(hours=1), timedelta(days=1)
_USUAL_ABSENCE, _MAX_ABSENCE = timedelta(days=7), timedelta(days=30)
_TOPIC_SEARCH_CHARS, _MAX_TOPIC_MATCHES = 20_000, 60
_ANSWER_REACH = 3
"""How many messages after a question may answer it."""
_MIN_QUESTION_RATIO = 0.5
_ASKS_FOR_HELP = re.compile(
    r"\b(?:any|some)(?:one|body) (?:know|have|here|seen|else|help|tell|explain)|\bany ideas?\b|\bneed (?:some )?help\b"
    r"|\bhow (?:do|can|should) (?:i|we|you)\b|아시는 분|아는 사람|도와주",
    re.IGNORECASE,
)
"""In a chat, many questions have no question mark."""
_NO_ANSWER = re.compile(
    r"\W*(?:no idea|not sure|dunno|idk|(?:i )?(?:don['’]?t|do not) know|same (?:here|question)|good question|me too)\b"
    r".{0,20}|.{0,10}(?:모르겠|몰라).{0,10}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Thread:
    """The messages of one thread during a period, or a run of messages outside threads."""

    messages: list[Message]
    opener: Message | None = None
    """The thread's first message, if that is from before the period."""


@dataclass(frozen=True, kw_only=True)
class Missed:
    threads: list[Thread]
    """In the order of their last messages."""
    for_reader: list[Message]
    """The messages that name the person, and the last reply in each thread that they have written in."""
    channel_names: dict[int, str]
    is_cut: bool
    """Whether the period has older messages beyond `MAX_MESSAGES`."""


@dataclass(frozen=True)
class Contributor:
    """Somebody's messages about a topic, best first."""

    answers: list[Message]
    statements: list[Message]
    """The messages that are about the topic without answering a question."""


class ChannelActivity:
    def __init__(self, journal: Journal, recall: Recall, channels: Channels) -> None:
        self._journal, self._recall, self._channels = journal, recall, channels

    async def narrow(self, scope: Scope, names: Collection[str] = ()) -> Scope:
        """Return the scope with only the channels of these names, or else only its own room. A DM keeps them all."""
        scope = await self._channels.resolve(scope)
        kept: Collection[int] = scope.channels or {}
        if names:
            wanted = {name.casefold() for name in names}
            kept = [key for key, name in (await self.channel_names(scope)).items() if name.casefold() in wanted]
        elif not scope.room.is_private:
            kept = [scope.own_channel.account_id] if scope.own_channel else []
        return replace(scope, channels={key: allowed for key, allowed in (scope.channels or {}).items() if key in kept})

    async def channel_names(self, scope: Scope) -> dict[int, str]:
        return await self._journal.read(reading.channel_names, list(scope.channels or {}))

    async def absent_since(self, scope: Scope) -> datetime:
        """When the person last wrote before this visit, from a day to a month ago, or a week ago if they never did."""
        own_ids = await self._journal.read(accounts.linked_ids, scope.account_id)
        last = await self._journal.read(
            channel_activity.last_time, scope.channels or {}, scope.time - _SAME_VISIT, own_ids
        )
        return scope.time - (min(max(scope.time - last, _MIN_ABSENCE), _MAX_ABSENCE) if last else _USUAL_ABSENCE)

    async def last_message_time(self, scope: Scope) -> datetime | None:
        return await self._journal.read(channel_activity.last_time, scope.channels or {}, scope.time)

    async def missed(self, scope: Scope, since: datetime) -> Missed:
        return await self._journal.read(_load_missed, scope, since)

    async def still_readable(self, scope: Scope, ids: Collection[int], *, asks_again: bool = False) -> set[int]:
        """Return those of the ids that are not erased. `asks_again` also checks who may read their rooms now."""
        if asks_again:
            scope = await self._channels.resolve(replace(scope, channels=None))
        return {message.id for message in await self._journal.read(messages.by_ids, ids) if scope.may_see(message)}

    async def who_answered(self, scope: Scope, topic: str, *, loosely: bool = False) -> list[Contributor]:
        """Return who wrote about a topic, those with the most answers first. The scope must be resolved.

        With `loosely`, typos are corrected and the closest messages count too.
        """
        query = Query(
            account_id=None,
            here=scope.audience,
            text=sanitize(topic),
            now=scope.time,
            zone=scope.zone,
            budget=_TOPIC_SEARCH_CHARS,
            matches_only=True,
            typed=loosely,
        )
        found = await self._recall.search_rooms(query, scope.channels or {})
        return await self._journal.read(_find_contributors, scope, found[:_MAX_TOPIC_MATCHES])


def _load_missed(db: Db, scope: Scope, since: datetime) -> Missed:
    access = scope.channels or {}
    found = channel_activity.latest(db, access, since, scope.time, MAX_MESSAGES + 1)
    said = found[-MAX_MESSAGES:]
    thread_ids = {message.conversation for message in said if _is_in_thread(message)}
    earlier = channel_activity.first_of_threads(db, access, thread_ids - {message.platform_id for message in said})
    openers = {(message.account_id, message.conversation): message for message in earlier}
    threads = [Thread(run, openers.get(_place(run[0]))) for run in _group(said)]
    return Missed(
        threads=threads,
        for_reader=_find_for_reader(db, scope, threads, thread_ids) if scope.audience.is_private else [],
        channel_names=reading.channel_names(db, access),
        is_cut=len(found) > len(said),
    )


def _group(said: Sequence[Message]) -> list[list[Message]]:
    runs: list[list[Message]] = []
    current: dict[tuple[int, str], list[Message]] = {}
    for message in said:
        run = current.get(_place(message))
        if run is None or not _are_together(run[-1], message):
            runs.append(run := [])
            current[_place(message)] = run
        run.append(message)
    return sorted(runs, key=lambda run: (run[-1].said_at, run[-1].id))


def _find_for_reader(db: Db, scope: Scope, threads: Sequence[Thread], thread_ids: Collection[str]) -> list[Message]:
    own_ids = accounts.linked_ids(db, scope.account_id)
    said = [message for thread in threads for message in thread.messages]
    names = {account.name for account in accounts.by_ids(db, own_ids)}
    names |= {message.speaker for message in said if message.author_id in own_ids}
    mention = _mention_pattern(names)
    joined = channel_activity.threads_joined(db, scope.channels or {}, own_ids, thread_ids)
    last_replies = {thread.messages[-1].id for thread in threads if _place(thread.messages[-1]) in joined}
    others = (message for message in said if message.author_id not in own_ids)
    found = (message for message in others if message.id in last_replies or mention.search(message.text))
    return sorted(found, key=lambda message: message.position)


def _mention_pattern(names: Collection[str]) -> re.Pattern[str]:
    """Match a whole name or a first name. One that is also an everyday word, such as Will, needs its @."""
    patterns = []
    for name in {part for whole in names for part in (whole.strip(), *whole.split()[:1]) if len(part) > 1}:
        terms = set(words.tokenize(name.lower()))
        is_word = " " not in name and terms <= COMMON_TERMS | EVERYDAY_TERMS
        end = "" if words.is_unspaced(name) else r"(?![a-z0-9])"
        patterns.append(("@" if is_word else r"(?<!\w)") + re.escape(name) + end)
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _find_contributors(db: Db, scope: Scope, found: Sequence[Memory]) -> list[Contributor]:
    stated_in = {f"f{f.id}": f.message_id for f in facts.by_ids(db, [int(m.id[1:]) for m in found if m.kind == "fact"])}
    ids = [stated_in.get(memory.id, 0) if memory.kind == "fact" else int(memory.id[1:]) for memory in found]
    by_id = {message.id: message for message in messages.by_ids(db, set(ids)) if scope.may_see(message)}
    people: dict[int | None, Contributor] = defaultdict(lambda: Contributor([], []))
    for match in (by_id[number] for number in dict.fromkeys(ids) if number in by_id):
        if match.kind is not MessageKind.HEARD:
            continue
        nearby = related.turns_around(db, match, (scope.channels or {})[match.account_id], _ANSWER_REACH)
        turns = [turn for turn in messages.by_ids(db, nearby) if _are_together(turn, match)]
        turns.sort(key=lambda turn: nearby.index(turn.id))
        at = turns.index(match)
        if _is_question(match):
            answers = _answers_to(match, turns[at + 1 :])
        else:
            is_answer = any(match in _answers_to(turn, turns[n + 1 :]) for n, turn in enumerate(turns[:at]))
            answers = [match] if is_answer else []
            people[match.author_id].statements.append(match)
        for answer in answers:
            if answer not in people[answer.author_id].answers:
                people[answer.author_id].answers.append(answer)
    merged = (Contributor(p.answers, [m for m in p.statements if m not in p.answers]) for p in people.values())
    return sorted(merged, key=lambda person: (-len(person.answers), -len(person.statements)))


def _answers_to(question: Message, later: Sequence[Message]) -> list[Message]:
    """Return the replies of other people. Outside a thread only the first counts, as the talk may have moved on."""
    replies = (turn for turn in later if turn.author_id != question.author_id and not _is_question(turn))
    answers = [turn for turn in replies if not (is_small_talk(turn, question) or _NO_ANSWER.fullmatch(turn.text))]
    return answers[: None if _is_in_thread(question) else 1] if _is_question(question) else []


def _is_question(message: Message) -> bool:
    text = message.text.rstrip()
    return text.endswith("?") or cues.question_ratio(text) >= _MIN_QUESTION_RATIO or bool(_ASKS_FOR_HELP.search(text))


def _is_in_thread(message: Message) -> bool:
    return message.conversation != message.audience.room


def _are_together(one: Message, other: Message) -> bool:
    """Whether two messages of one conversation belong to the same discussion."""
    return _is_in_thread(one) or abs(one.said_at - other.said_at) <= _MAX_PAUSE


def _place(message: Message) -> tuple[int, str]:
    return message.account_id, message.conversation
