"""Extract a channel's decisions, answers, owners and dates from a batch of its messages, in one model call."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.domain.accounts import USER_LABEL
from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, ExtractionResult, FactKind, Message, user_entity
from core.domain.words import distinctive_terms
from core.llm import tokens
from core.memory.learning import entities, known_facts, prompts
from core.memory.learning.extraction import Extractor
from core.memory.learning.prompts import Excerpt, Proposal, ProposedFact
from core.memory.learning.resolution import Resolver
from core.storage.journal import Db, channels, messages

LINE_TOKENS = 20
"""What a message's number, time and author add to its text."""
_MAX_TEXT_TOKENS = 6000
_MAX_KNOWN_FACT_CHARS = 6000
_MAX_CONTEXT_CHARS = 300
_CONTEXT_TURNS_PER_THREAD = 2
_DEFAULT_TOPIC = "Team"


class ChannelExtractor(Extractor):
    uses_channel_budget = True

    async def load_turns(self, job: Job[LearnPayload]) -> list[Message]:
        # A job for a single message only updates the graph. The message is learned with the channel's next batch.
        return [] if job.message_id else await self._journal.read(_load_with_threads, job.payload.messages)

    def informative_ids(self, new: Sequence[Message], turns: Sequence[Message]) -> set[int]:
        return {turn.id for turn in new}

    async def text_tokens(self) -> int:
        """The messages get half of the free context, and the known facts and the answer share the rest."""
        free = await self._model.context_tokens() - tokens.estimate_tokens(prompts.CHANNEL_INSTRUCTIONS)
        return min(free // 2, _MAX_TEXT_TOKENS)

    async def extract(self, account: AccountRow, new: Collection[int], turns: Sequence[Message]) -> ExtractionResult:
        max_tokens = await self.text_tokens()
        excerpt = _fit(turns, new, max_tokens)
        candidates = await known_facts.find_in_channel(self._journal, self._recall, list(excerpt.new.values()))
        shown = known_facts.numbered("f", known_facts.within_budget(candidates, min(max_tokens, _MAX_KNOWN_FACT_CHARS)))
        answer = await self._ask(prompts.channel_prompt(shown, excerpt), Proposal)
        members = await self._journal.read(channels.recent_speakers, account.id)
        proposal = _about_the_work(answer, {*members, *(turn.speaker for turn in turns)})
        resolver = Resolver(self._ontology, user_entity(account.group_id), turns)
        await self._resolve(account, resolver, proposal, excerpt, shown)
        # Erasure follows the messages from which a fact may have taken words.
        copied = resolver.copied_terms()
        quoted_turns = {turn.id for turn in turns if copied & distinctive_terms([turn.text, turn.speaker])}
        return resolver.result(quoted_turns | await self._sources_of_copied_words(resolver, shown.values()))


def _load_with_threads(db: Db, ids: Sequence[int]) -> list[Message]:
    """Load a batch in the order of time, with the first and the latest earlier messages of each of its threads."""
    batch = sorted((m for m in messages.by_ids(db, ids) if m.is_channel_memory), key=lambda m: m.position)
    firsts = {message.conversation: message for message in reversed(batch)}.values()
    earlier = {m.id: m for first in firsts for m in channels.lead_up_to(db, first, _CONTEXT_TURNS_PER_THREAD)}
    context = [replace(m, text=m.text[:_MAX_CONTEXT_CHARS]) for m in earlier.values() if m.id not in ids]
    return sorted([*context, *batch], key=lambda message: message.position)


def _fit(turns: Sequence[Message], new: Collection[int], max_tokens: int) -> Excerpt:
    """Shorten the longest new messages until all of them fit, and give what is left to the latest context."""
    left, fitted = max_tokens, {}
    to_learn = sorted((turn for turn in turns if turn.id in new), key=lambda turn: len(turn.text))
    for position, turn in enumerate(to_learn):
        share = max(left // (len(to_learn) - position) - LINE_TOKENS, LINE_TOKENS)
        fitted[turn.id] = replace(turn, text=tokens.truncate_to_tokens(turn.text, share))
        left -= tokens.estimate_tokens(fitted[turn.id].text) + LINE_TOKENS
    for turn in reversed(turns):
        if turn.id not in new and (left := left - tokens.estimate_tokens(turn.text) - LINE_TOKENS) >= 0:
            fitted[turn.id] = turn
    shown = [fitted[turn.id] for turn in turns if turn.id in fitted]
    return Excerpt(shown, dict(enumerate((turn for turn in shown if turn.id in new), 1)))


def _about_the_work(proposal: Proposal, members: Collection[str]) -> Proposal:
    """Keep members out of the graph, so that it holds no profile of one and no link between two."""
    names = {part.casefold() for name in members for part in (name, *name.split()[:1])} | {USER_LABEL.casefold()}

    def is_member(name: str) -> bool:
        return entities.clean_name(name).lstrip("@").casefold() in names

    def without_members(fact: ProposedFact) -> ProposedFact:
        topic = _DEFAULT_TOPIC if is_member(fact.subject) else fact.subject
        return fact.model_copy(
            update={"subject": topic, "object": "" if is_member(fact.object) else fact.object, "core": False}
        )

    about_work = (
        fact
        for fact in proposal.add
        if fact.kind is not FactKind.INSTRUCTION
        and not ("subject" in fact.model_fields_set and is_member(fact.subject))
    )
    return Proposal(add=list(map(without_members, about_work)), end=proposal.end)
