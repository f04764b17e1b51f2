"""Find what goes with an erased message under `WHILOM_ERASURE=repeats`.

A message takes what belongs to it, such as its reply, and any text that had it in its prompt and repeats it. The search
goes on only through what is taken, and always compares with the words of the message that it started from.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import batched

import numpy as np

from core.domain.errors import Outage
from core.domain.jobs import Targets
from core.domain.records import BOT_KINDS, Fact, Message, MessageKind
from core.domain.repeats import ErasedWords, comparable_terms, is_specific, readable_text, telling_terms
from core.domain.words import distinctive_terms
from core.llm.embedding import Embedder, Vectors, supports_script
from core.memory import provenance
from core.storage.journal import Db, Journal, accounts, erasure, jobs, messages, source_links, third_party, waiting

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[\n。！？]+")
_EMBEDDING_BATCH_SIZE = 32

type _Pair = tuple[int, int]
"""The ids of an erased message and of a text that may repeat it."""


@dataclass(frozen=True)
class Comparison:
    """A text that shares no distinctive word with an erased message, but may say the same in other words."""

    erased: str
    text: str
    other_sources: list[str]


@dataclass
class MeaningVerdicts:
    repeats: dict[_Pair, bool] = field(default_factory=dict)
    last_id: int | None = None
    """The last message when the comparisons ended. A later one was never compared, so it counts as a repeat."""


@dataclass(frozen=True)
class Reach:
    derived: provenance.DerivedMemories
    terms: set[str]
    """The distinctive terms that are erased."""
    successors: dict[int, list[int]]
    """For an edited message and its forwards, the ids of their new versions."""
    roots: Set[int] = frozenset()
    """The messages with whose words the other texts were compared."""
    undecided: dict[_Pair, Comparison] = field(default_factory=dict)


def trace(db: Db, targets: Targets, root_ids: Collection[int], verdicts: MeaningVerdicts) -> Reach:
    """Find what goes with some of the targeted messages."""
    return _Tracer(db, targets, verdicts).trace(root_ids)


async def compare_meanings(
    journal: Journal, embedder: Embedder | None, targets: Targets, root_ids: Collection[int]
) -> MeaningVerdicts:
    """Make the comparisons that `trace` needs. Without a working embedder, only words are compared."""
    verdicts = MeaningVerdicts()
    if embedder is None:
        return verdicts
    judge = _MeaningJudge(embedder)
    with suppress(Outage):
        while True:
            last_id = await journal.read(messages.last_id)
            reach = await journal.read(trace, targets, root_ids, verdicts)
            for pair, comparison in reach.undecided.items():
                verdicts.repeats[pair] = await judge.repeats(comparison)
            if not any(verdicts.repeats[pair] for pair in reach.undecided):
                verdicts.last_id = last_id
                break
    return verdicts


class _Tracer:
    def __init__(self, db: Db, targets: Targets, verdicts: MeaningVerdicts) -> None:
        self._db, self._targets, self._verdicts = db, targets, verdicts
        self._account = cache(partial(accounts.get, db))
        self._targeted = set(targets.messages)
        self._messages: dict[int, Message] = {}
        self._sources: dict[int, set[int]] = {}
        self._questions: dict[int, int] = {}
        self._terms: dict[int, frozenset[str]] = {}
        self._words: dict[int, ErasedWords] = {}
        self._respelled_names: dict[int, set[str]] = {}
        self._successors: dict[int, list[int]] = {}
        self._taken: dict[int, set[int]] = {}
        """For each message that goes, the erased messages because of which it goes."""
        self._context_facts: dict[int, Fact] = {}
        self._copying_fact_ids: set[int] = set()
        self._undecided: dict[_Pair, Comparison] = {}

    def trace(self, root_ids: Collection[int]) -> Reach:
        roots = self._load(root_ids)
        roots += self._load({self._questions.get(root.id, 0) for root in roots} & self._targeted - set(root_ids))
        self._targeted |= {root.id for root in roots}
        self._start_from([root for root in roots if root.kind not in BOT_KINDS])
        # A reply that goes with a person's message is not searched for by its own words, which later replies echo.
        self._start_from([root for root in roots if root.id not in self._taken])
        context = [fact for fact in self._context_facts.values() if fact.message_id not in self._taken]
        copying = [fact for fact in context if fact.id in self._copying_fact_ids]
        derived = provenance.DerivedMemories(self._load(self._taken), context, copying)
        terms = {term for root_id in self._words for term in self._traced_terms(root_id)}
        undecided = {pair: item for pair, item in self._undecided.items() if pair[1] not in self._taken}
        return Reach(derived, terms, self._successors, set(self._words), undecided)

    def _start_from(self, roots: Sequence[Message]) -> None:
        if not roots:
            return
        parts = batched((root.id for root in roots), messages.IDS_PER_QUERY)
        forwards = [forward for part in parts for forward in messages.forwards_of(self._db, part)]
        edited = messages.by_ids(self._db, [self._targets.replaced_by or 0])
        new_forwards = messages.forwards_of(self._db, [new.id for new in edited])
        kept_text = "\n".join(new.text for new in [*edited, *new_forwards]) if edited else None
        for message in self._load({message.id for message in [*roots, *forwards]}):
            self._words[message.id] = ErasedWords.of(readable_text(message), kept_text)
            if edited:
                is_forward = message.kind is MessageKind.FORWARDED
                self._successors[message.id] = [
                    new.id for new in (new_forwards if is_forward and new_forwards else edited)
                ]
        if not edited or any(self._words[root.id].terms for root in roots):  # A typo's fix erases no name.
            self._respelled_names |= provenance.respelled_names(self._db, roots)
        frontier = {root.id: {root.id} for root in [*roots, *forwards]}
        for forward in forwards:  # What read a message on the platform read its forwards there too.
            frontier[forward.follows_id or forward.id].add(forward.id)
        for reader in self._readers_of_lost_files(roots, edited):
            self._words[reader.id] = ErasedWords.of(readable_text(reader))
            frontier[reader.id] = {reader.id}
        while frontier:
            for message_id, root_ids in frontier.items():
                self._taken.setdefault(message_id, set()).update(root_ids)
            frontier = self._next_frontier(frontier)

    def _readers_of_lost_files(self, roots: Sequence[Message], edited: Sequence[Message]) -> list[Message]:
        """A file's content is not stored, so the replies that read it are erased and their words stand in for it."""
        kept = {(file.name, file.size) for new in edited for file in new.attachments}
        owners = {root.id: root for root in roots if {(file.name, file.size) for file in root.attachments} - kept}
        links = source_links.readers_of(self._db, owners)
        self._load({reader_id for _, reader_id in links})
        return [
            reader
            for owner_id, reader_id in links
            if (reader := self._messages[reader_id]).borrowed and reader.conversation == owners[owner_id].conversation
        ]

    def _next_frontier(self, frontier: dict[int, set[int]]) -> dict[int, set[int]]:
        via_facts = self._messages_with_copying_facts(frontier)
        links = source_links.readers_of(self._db, {*frontier, *via_facts})
        # The notices after a reply came from the reply's prompt, but record only the reply as their source.
        notices = source_links.notices_by_reply(self._db, {reader_id for _, reader_id in links})
        links += [(source_id, notice_id) for source_id, reader_id in links for notice_id in notices[reader_id]]
        readers = self._load({reader_id for _, reader_id in links})
        self._load({source_id for reader in readers for source_id in self._sources[reader.id]})
        found: dict[int, set[int]] = defaultdict(set)
        for source_id, reader_id in links:
            reader = self._messages[reader_id]
            root_ids = frontier.get(source_id, set()) | via_facts.get(source_id, set())
            belongs = source_id in frontier and self._belongs_to(reader, self._messages[source_id])
            for root_id in root_ids - self._taken.get(reader_id, set()) - found.get(reader_id, set()):
                if belongs or self._repeats(reader, root_id):
                    found[reader_id].add(root_id)
        return found

    def _messages_with_copying_facts(self, frontier: dict[int, set[int]]) -> dict[int, set[int]]:
        """Find the facts that copied erased words from their context. A prompt records a fact as its message."""
        parts = batched(frontier, messages.IDS_PER_QUERY)
        context_facts = {fact.id: fact for part in parts for fact in erasure.facts_with_context(self._db, part)}
        self._context_facts |= context_facts
        if not context_facts:
            return {}
        terms = {root_id: self._traced_terms(root_id) for root_id in set[int]().union(*frontier.values())}
        copied = provenance.copied_terms_by_fact(self._db, [*context_facts.values()], set[str]().union(*terms.values()))
        self._copying_fact_ids |= copied.keys()
        via_facts: dict[int, set[int]] = defaultdict(set)
        for fact_id, words in copied.items():
            via_facts[context_facts[fact_id].message_id] |= {root_id for root_id in terms if words & terms[root_id]}
        return via_facts

    def _traced_terms(self, root_id: int) -> set[str]:
        terms = distinctive_terms([readable_text(self._messages[root_id])]) & self._words[root_id].terms
        if self._targets.authors:
            terms |= provenance.author_terms([self._messages[root_id]])
        return terms | self._respelled_names.get(root_id, set())

    def _belongs_to(self, reader: Message, source: Message) -> bool:
        """Whether a text is the source's own reply, notice, forward or saved copy, which goes whatever it says."""
        questions = self._load([self._questions.get(reader.id, 0)])
        is_answer = any(source.id == first.id or waiting.is_fragment(self._db, source, first) for first in questions)
        if source.id in self._successors:
            return is_answer and self._is_answered_again(source)
        if is_answer or (reader.kind is MessageKind.NOTICE and reader.follows_id == source.id):
            return True
        if reader.kind in (MessageKind.FORWARDED, MessageKind.HEARD):
            return True
        if third_party.is_saved_copy(reader):
            return (reader.kind in BOT_KINDS) == (source.kind in BOT_KINDS)
        sources = self._sources[reader.id]
        if reader.kind is MessageKind.REPLY:  # An imported reply records its question only as a source.
            return reader.id not in self._questions and source.id == max(sources, default=0)
        is_same_turn = (reader.conversation, reader.said_at) == (source.conversation, source.said_at)
        if reader.kind is MessageKind.REMINDER:
            return is_same_turn
        if reader.kind is MessageKind.NOTE and is_same_turn:
            stated = erasure.facts_stated_in(self._db, [source.id])
            return sources == {source.id} or any(fact.message_id == reader.id for fact in stated)
        return False

    def _is_answered_again(self, edited: Message) -> bool:
        """An edit that arrives before its reply is sent gets a new reply, which replaces the unsent one."""
        new_id = self._targets.replaced_by or 0
        return bool(messages.answer_to(self._db, new_id)) or new_id in jobs.unanswered(self._db, [edited.account_id])

    def _repeats(self, reader: Message, root_id: int) -> bool:
        words, others = self._words[root_id], self._other_sources(reader, root_id)
        name = self._account(reader.account_id).name
        if words.are_repeated_in(self._terms_of(reader), map(self._terms_of, others), name):
            return True
        if self._names_author(reader, root_id, others, name):
            return True
        if not words.distinctive:
            return False
        pair, last_id = (root_id, reader.id), self._verdicts.last_id
        if pair in self._verdicts.repeats:
            return self._verdicts.repeats[pair]
        # An answer is close in meaning to its question, but did not get its content from there.
        question_id = self._questions.get(reader.id)
        texts = [other.text for other in others if other.id != question_id or "?" not in other.text]
        texts += [new.text for new in self._load(self._successors.get(root_id, ()))]  # What an edit kept stays too.
        self._undecided[pair] = Comparison(words.text, readable_text(reader), texts)
        return last_id is not None and reader.id > last_id

    def _names_author(self, reader: Message, root_id: int, others: Sequence[Message], addressee: str) -> bool:
        """Whether the bot named a channel message's author, whom nothing that stays in its prompt names."""
        if reader.kind not in BOT_KINDS or root_id in self._successors:
            return False
        named = provenance.author_terms([self._messages[root_id]]) & self._terms_of(reader)
        known = (text for other in others for text in (other.text, other.speaker))
        return bool(named and named - distinctive_terms([addressee, *known]))

    def _other_sources(self, reader: Message, root_id: int) -> list[Message]:
        """Return the messages in a text's prompt that stay, and that cannot have their words from the erased one."""
        is_bots = self._messages[root_id].kind in BOT_KINDS

        def is_independent(source: Message) -> bool:
            if source.kind in BOT_KINDS:
                return is_bots and source.id < root_id
            return not (self._sources[source.id] or third_party.is_saved_copy(source))

        staying = (number for number in self._sources[reader.id] if number not in self._targeted)
        sources = (self._messages[number] for number in staying if number in self._messages)
        return [source for source in sources if is_independent(source)]

    def _terms_of(self, message: Message) -> frozenset[str]:
        if message.id not in self._terms:
            self._terms[message.id] = comparable_terms(readable_text(message))
        return self._terms[message.id]

    def _load(self, ids: Collection[int]) -> list[Message]:
        if missing := {number for number in ids if number not in self._messages}:
            self._messages |= {message.id: message for message in messages.by_ids(self._db, missing)}
            sources = source_links.sources_by_message(self._db, missing)
            self._sources |= {number: sources[number] for number in missing}
            self._questions |= source_links.questions_by_answer(self._db, missing)
        return [self._messages[number] for number in sorted(ids) if number in self._messages]


class _MeaningJudge:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: dict[str, Vectors] = {}

    async def repeats(self, comparison: Comparison) -> bool:
        """Whether a sentence says what the erased message said, and is closer to it than to any other source."""
        erased, sentences = list(self._sentences(comparison.erased)), list(self._sentences(comparison.text))
        if not (erased and sentences):
            return False
        vectors = await self._embed(sentences)
        similarity = (vectors @ (await self._embed(erased)).T).max(axis=1)
        is_close = similarity >= self._embedder.same_meaning
        others = [sentence for text in comparison.other_sources for sentence in self._sentences(text)]
        if others and is_close.any():
            is_close &= similarity >= (vectors @ (await self._embed(others)).T).max(axis=1)
        return bool(is_close.any())

    def _sentences(self, text: str) -> Iterator[str]:
        for sentence in _SENTENCE_END.split(text):
            if is_specific(telling_terms(sentence)) and supports_script(self._embedder, sentence):
                yield sentence

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        for part in batched(set(texts) - self._vectors.keys(), _EMBEDDING_BATCH_SIZE):
            self._vectors.update(zip(part, await self._embedder.embed(part), strict=True))
        return np.array([self._vectors[text] for text in texts], np.float32)
