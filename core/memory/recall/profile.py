"""Choose a person's profile: the standing instructions and core facts that every prompt has, whatever the query."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from more_itertools import interleave_longest, unique_everseen

from core.domain.memories import Memory, ProfilePart
from core.domain.records import Fact, Message, MessageKind
from core.domain.words import distinctive_terms
from core.memory.recall import passages, profile_topics
from core.memory.recall.index import Mask
from core.memory.recall.profile_topics import ProfileTopic
from core.memory.recall.query import Query
from core.memory.recall.view import AudienceView
from core.storage.journal import third_party

MAX_PROFILE_CHARS = 1200
MAX_PROFILE_FACTS = 20
MAX_INSTRUCTIONS = 10
_BUDGET_DIVISOR = 3
_MAX_WHOLE_STATEMENT_CHARS = 120
_TOPIC_LIMITS = {ProfileTopic.NAME: 1, ProfileTopic.LANGUAGE: 2, ProfileTopic.STYLE: 3}
_QUOTED = re.compile(r"^ *>>>.*|^ *>[^\n]*|```.*?(?:```|\Z)", re.MULTILINE | re.DOTALL)
"""Markdown's block quotes and code blocks."""


def select_profile(view: AudienceView, query: Query, eligible: Mask, user_name: str) -> dict[int, Memory]:
    """Return the profile's memories by position, most important first. Instructions get up to half of its length."""
    current = eligible & (view.index.rows["topics"] > 0) & ~view.outdated_mask(query.moment)
    if not current.any():
        return {}
    max_chars = min(MAX_PROFILE_CHARS, query.budget // _BUDGET_DIVISOR)
    profile: dict[int, Memory] = {}
    for part, positions, max_count, max_total in (
        (ProfilePart.INSTRUCTION, _instructions(view, current), MAX_INSTRUCTIONS, max_chars // 2),
        (ProfilePart.FACT, _core_statements(view, current), MAX_PROFILE_FACTS, max_chars),
    ):
        for position in islice(positions, max_count):
            first, texts = int(view.index.rows["first"][position]), [memory.text for memory in profile.values()]
            memory = _statement(view, position, view.memory(position, user_name, query.moment))
            if first not in profile and memory.text not in texts and sum(map(len, [*texts, memory.text])) <= max_total:
                profile[first] = replace(memory, profile=part)
    return profile


def instruction_sources(view: AudienceView) -> Mask:
    """Return the passages from which only instructions were learned, whether those still hold or not."""
    facts, sources = view.fact_sources
    is_instruction = view.index.rows["topics"][facts] & ProfileTopic.INSTRUCTION.value > 0
    passages = np.zeros(view.size, np.bool_)
    passages[sources[is_instruction]] = True
    passages[sources[~is_instruction]] = False
    return passages


def _instructions(view: AudienceView, current: Mask) -> Iterator[int]:
    for position in _newest_first(view, current, ProfileTopic.INSTRUCTION):
        fact = view.index.entries[position]
        assert isinstance(fact, Fact)
        primary = view.index.message(fact.message_id)
        if any(_was_typed_in(fact, view.index.message(source), primary) for source in fact.sources):
            yield position


def _was_typed_in(instruction: Fact, source: Message, primary: Message) -> bool:
    """Whether the person typed this source in a chat, and the instruction has no words that they only passed on.

    A note that a model wrote, here or through MCP, has no platform id.
    """
    if source.kind not in (MessageKind.SAID, MessageKind.NOTE) or source.import_id or not source.platform_id:
        return False
    if third_party.is_saved_copy(source):
        return False
    passed_on = _QUOTED.findall(source.text)
    # Sharing a fact copies it to a note with its message's conversation and time.
    if primary.import_id or (primary.conversation, primary.said_at) != (source.conversation, source.said_at):
        passed_on.append(primary.text)
    foreign_terms = distinctive_terms(passed_on) - distinctive_terms([_QUOTED.sub(" ", source.text)])
    return foreign_terms.isdisjoint(distinctive_terms([instruction.text]))


def _core_statements(view: AudienceView, current: Mask) -> Iterator[int]:
    """Yield the core facts, with the topics taking turns. A message stands in for as long as it has no fact."""
    has_fact = np.zeros(view.size, np.bool_)
    has_fact[view.fact_sources[1]] = True
    about_user = current & view.about_user & ~has_fact
    # A core fact may have another subject, as "Mia is allergic to nuts" has if Mia is the person's daughter.
    near_user = current & (view.user_proximity > 0)
    by_topic = []
    stated = ProfileTopic(int(np.bitwise_or.reduce(view.index.rows["topics"][current])))
    for topic in stated & ~ProfileTopic.INSTRUCTION:
        newest = _newest_first(view, near_user if topic is ProfileTopic.CORE else about_user, topic)
        by_topic.append(newest[: _TOPIC_LIMITS.get(topic, MAX_PROFILE_FACTS)])
    return unique_everseen(interleave_longest(*by_topic))


def _newest_first(view: AudienceView, among: Mask, topic: ProfileTopic) -> list[int]:
    """Return the positions of a topic's entries, with the facts before the messages."""
    rows = view.index.rows
    positions = np.flatnonzero(among & (rows["topics"] & topic.value > 0))
    ordered: list[int] = positions[np.lexsort((rows["time"][positions], view.is_fact[positions]))][::-1].tolist()
    return ordered


def _statement(view: AudienceView, position: int, memory: Memory) -> Memory:
    """Cut a long message down to the sentences that belong in the profile."""
    if view.is_fact[position] or len(memory.text) <= _MAX_WHOLE_STATEMENT_CHARS:
        return memory
    offset = int(view.index.rows["start"][position])
    statements = profile_topics.find_statements(view.index.passage(position))
    (_, start, _), (_, _, stop) = statements[0], statements[-1]
    return replace(
        memory, text=passages.excerpt(memory.text, offset + start, offset + stop, passages.MAX_PASSAGE_CHARS + 2)
    )
