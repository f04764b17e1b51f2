"""Play labelled chats through Whilom, and record what it holds, what it ended and what that cost.

Each person has a data folder of their own, so that no id in a prompt depends on who was quicker.
"""

import asyncio
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count, pairwise
from pathlib import Path
from unittest.mock import patch

from benchmarks.asking import answer_to
from benchmarks.learning.formats import BOT, ChatMessage, Cost, Outcome, Person, Question, Run, StoredFact
from bots.cli.progress import progress
from bots.terminal.local_user import LocalUser, as_plain_text
from core import Account, Incoming, MemoryService, Settings, WhilomError
from core.app import Store, open_assistant, open_store
from core.app.learner import LearningRuntime, open_learning
from core.chat.intake import sanitize_incoming
from core.domain.clock import format_date
from core.domain.records import Fact, Message, MessageKind, personalize_fact
from core.llm import hooks
from core.llm.completion import Completion
from core.llm.requests import Json
from core.memory import transfer
from core.memory.learning.embeddings import EmbeddingBacklog
from core.storage.journal import Db, jobs, messages

USER = LocalUser(Account.parse("person"), "", None)
MAX_OUTAGE_SECONDS = 120

_prompt_sizes: ContextVar[list[int]] = ContextVar("prompt_sizes")


async def play_all(base: Settings, people: Sequence[Person], *, imported: bool, asks: bool) -> Run:
    total, done = sum(len(person.own_messages) + asks * len(person.questions) for person in people), count(1)

    async def play(person: Person) -> Outcome:
        _prompt_sizes.set([])
        with tempfile.TemporaryDirectory() as folder:
            settings = base.model_copy(update={"whilom_data_dir": Path(folder), "whilom_timezone": person.timezone})
            outcome = await _learn(settings, person, imported, lambda: report(next(done), total))
            for question in person.questions if asks else ():
                outcome.answers.append(await _ask(settings, person, question))
                report(next(done), total)
        return outcome

    with _counting_requests(), progress("Playing the chats") as report:
        return Run(imported=imported, outcomes=await asyncio.gather(*map(play, people)))


async def _learn(settings: Settings, person: Person, imported: bool, advance: Callable[[], None]) -> Outcome:
    async with open_store(settings) as store:
        if imported:
            await _import(store, person)
        async with open_learning(store, checks_model=True) as learning:
            _take_cost()  # Start-up probes are not counted.
            memory, costs = store.memory(learning.eraser), {}
            if imported:
                costs["import"] = await _finish_learning(learning, settings)
            last_turns: dict[str, Message] = {}
            for said, following in pairwise([*person.messages, None]):
                if said.speaker == BOT:
                    continue
                if not imported:
                    reply = following if following and following.speaker == BOT else None
                    previous = last_turns.get(said.conversation)
                    last_turns[said.conversation] = await _say(store, memory, person, said, reply, previous)
                    costs[said.id] = await _finish_learning(learning, settings)
                advance()
            await _embed(store)
            held, ended = await _list_facts(memory, person)
            backlog = await store.journal.read(jobs.backlog, jobs.LEARN)
    return Outcome(person=person, held=held, ended=ended, costs=costs, set_aside=backlog.set_aside)


async def _import(store: Store, person: Person) -> None:
    turns = (m.model_copy(update={"speaker": "assistant"}) if m.speaker == BOT else m for m in person.messages)
    transcript = "\n".join(turn.model_dump_json() for turn in turns).encode()
    contents = transfer.parse_file(transcript, transfer.ParseOptions(speaker=person.name))
    await transfer.store_import(store.journal, USER.account, contents, person.timezone, name=person.name)
    await _embed(store)


async def _say(
    store: Store,
    memory: MemoryService,
    person: Person,
    said: ChatMessage,
    reply: ChatMessage | None,
    previous: Message | None,
) -> Message:
    """Receive a message as from a platform, and answer it with the given reply. Returns the exchange's last turn."""
    incoming = _incoming(person, said.text, said.time, f"chat:{said.conversation}")
    await memory.inbox.receive(*sanitize_incoming(incoming, store.settings), None)
    if previous and said.time - previous.said_at > timedelta(hours=store.settings.whilom_idle_hours):
        previous = None
    last_turn = await store.journal.write(_record_exchange, incoming, reply, previous)
    await _embed(store)
    await store.journal.write(jobs.make_due, jobs.LEARN)
    return last_turn


def _incoming(person: Person, text: str, said_at: datetime, conversation: str) -> Incoming:
    return replace(USER.message(text), name=person.name, zone=person.timezone, time=said_at, conversation=conversation)


def _record_exchange(db: Db, incoming: Incoming, reply: ChatMessage | None, previous: Message | None) -> Message:
    """Store what the agent's turn would, but with the reply at its own time, and with none if the chat gives none."""
    message = messages.by_platform_id(db, incoming.id)
    assert message
    messages.update_fields(db, [message.id], follows_id=previous and previous.id)
    jobs.drop_lane(db, incoming.outlet, incoming.conversation)
    if reply is None:
        return message
    place = (message.account_id, message.audience, message.conversation)
    reply_id = messages.add(db, *place, MessageKind.REPLY, reply.text, reply.time, message.zone, answers_id=message.id)
    return messages.by_ids(db, [reply_id])[0]


async def _embed(store: Store) -> None:
    """Embed everything now, so that no search depends on how far the background work has got."""
    if store.embedder:
        await EmbeddingBacklog(store.journal, store.embedder).drain()


async def _finish_learning(learning: LearningRuntime, settings: Settings) -> Cost:
    """Wait until nothing is left to learn, which may include a short outage, and return what that cost."""
    learning.wake()
    deadline = None
    while [backlog async for backlog in learning.progress()][-1].waiting:
        deadline = deadline or time.monotonic() + MAX_OUTAGE_SECONDS
        if learning.learner is None or time.monotonic() > deadline:
            raise WhilomError(f"Learning has stopped. {await learning.obstacle(settings)}")
        await asyncio.sleep(1)
    return _take_cost()


async def _list_facts(memory: MemoryService, person: Person) -> tuple[list[StoredFact], list[StoredFact]]:
    """Return the facts that are held at the time of the questions, and those that are not."""
    visible = await memory.list_memories(await memory.scope(USER.account, USER.room))
    ids_by_time = {message.time: message.id for message in person.messages}
    chat_ids = {number: ids_by_time.get(message.said_at) for number, message in visible.messages.items()}

    def describe(fact: Fact) -> StoredFact:
        end = visible.end(fact)
        stored = StoredFact(
            text=personalize_fact(fact, person.name),
            kind=fact.kind,
            core=fact.core,
            source=chat_ids[fact.message_id],
            since=format_date(fact.valid_at, person.timezone),
            until=end and format_date(end, person.timezone),
        )
        if not visible.is_current(fact, person.scored_at):
            ending = min(fact.endings, key=lambda ending: ending.at, default=None)
            stored.reason = ending.reason if ending else "lapsed"
            stored.ended_by = ending and chat_ids[ending.message_id]
        return stored

    facts = [describe(fact) for fact in sorted(visible.facts.values(), key=lambda fact: fact.id)]
    return [fact for fact in facts if fact.reason is None], [fact for fact in facts if fact.reason is not None]


async def _ask(settings: Settings, person: Person, question: Question) -> str:
    """Ask on a copy of the journal and the graph, so that no question or answer is remembered for the next one."""
    incoming = _incoming(person, question.text, question.asked_at, "question")
    with tempfile.TemporaryDirectory() as folder:
        await asyncio.to_thread(shutil.copytree, settings.whilom_data_dir, folder, dirs_exist_ok=True)
        copy = settings.model_copy(update={"whilom_data_dir": Path(folder)})
        async with open_assistant(copy, learns=False) as (assistant, _):
            return as_plain_text(await answer_to(assistant, incoming))


@contextmanager
def _counting_requests() -> Iterator[None]:
    """Note the size of each request where Whilom counts its tokens. A person's tasks all inherit one list."""
    record_usage = hooks.record_usage

    def record(body: Json, completion: Completion) -> None:
        contents = sum(len(message.get("content") or "") for message in body["messages"])
        formats = [json.dumps(body[key], ensure_ascii=False) for key in ("response_format", "tools") if key in body]
        _prompt_sizes.get().append(contents + sum(map(len, formats)))
        record_usage(body, completion)

    with patch.object(hooks, "record_usage", record):
        yield


def _take_cost() -> Cost:
    """Return the cost of the person's requests since the last call."""
    sizes = _prompt_sizes.get()
    cost = Cost(calls=len(sizes), characters=sum(sizes))
    sizes.clear()
    return cost
