"""Extract a person's facts in one model call, and a second only if a room's message may end a private fact."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, ExtractionResult, Message, MessageKind, user_entity
from core.domain.repeats import telling_terms
from core.llm import tokens
from core.memory.learning import known_facts, prompts
from core.memory.learning.extraction import Extractor
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.prompts import Endings, Excerpt, Proposal, ProposalWithFields
from core.memory.learning.resolution import Resolver
from core.memory.learning.small_talk import contains_question, may_state_facts
from core.storage.journal import Db, locking, messages

_KNOWN_FACT_CHARS = 900
"""For one short message. Longer text touches more facts, so it gets as much again as its own length."""
_MAX_KNOWN_FACT_CHARS = 5000
_MAX_TEXT_TOKENS = 3000
"""Models overlook facts in a longer text, even if it fits their context."""
_MIN_TEXT_TOKENS = 150
_CONTEXT_SHARES = 5
"""The text and the known facts get one share of the free context each, and the answer the rest."""
_MAX_CONTEXT_CHARS = 400
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[.!?。！？؟]?")


class PersonExtractor(Extractor):
    async def load_turns(self, job: Job[LearnPayload]) -> list[Message]:
        return await self._journal.read(_load_with_context, job.payload.messages)

    def informative_ids(self, new: Sequence[Message], turns: Sequence[Message]) -> set[int]:
        previous = {turn.id: earlier for earlier, turn in pairwise(turns)}
        return {turn.id for turn in new if may_state_facts(turn, previous.get(turn.id))}

    async def extract(self, account: AccountRow, new: Collection[int], turns: Sequence[Message]) -> ExtractionResult:
        instructions = tokens.estimate_tokens(prompts.extraction_instructions(self._ontology))
        share = (await self._model.context_tokens() - instructions) // _CONTEXT_SHARES
        resolver = Resolver(self._ontology, user_entity(account.group_id), turns)
        shown: list[KnownFact] = []
        for excerpt in _split(turns, new, max(_MIN_TEXT_TOKENS, min(share, _MAX_TEXT_TOKENS))):
            text_chars = sum(len(message.text) for message in excerpt.new.values())
            chars = min(_KNOWN_FACT_CHARS + text_chars, _MAX_KNOWN_FACT_CHARS, 2 * share)
            shown += await self._extract_excerpt(account, excerpt, resolver, chars)
        copied_from = await self._sources_of_copied_words(resolver, shown)
        return resolver.result({*(turn.id for turn in turns), *copied_from})

    async def _extract_excerpt(
        self, account: AccountRow, excerpt: Excerpt, resolver: Resolver, chars: int
    ) -> list[KnownFact]:
        """Apply the model's proposal for one prompt, and return the known facts that were in that prompt."""
        new = list(excerpt.new.values())
        free_chars = chars - sum(known_facts.line_chars(known.fact.text) for known in resolver.added)
        candidates = await known_facts.find_candidates(self._journal, self._recall, new, free_chars)
        known = [*reversed(resolver.added), *candidates.visible]
        current = (fact for fact in known if not resolver.has_ended(fact, new[0].said_at))
        shown = known_facts.numbered("f", known_facts.within_budget(current, chars))
        shape = ProposalWithFields if self._ontology.has_fields else Proposal
        proposal = await self._ask(prompts.extraction_prompt(self._ontology, shown, excerpt), shape)
        earlier = len(resolver.added)
        await self._resolve(account, resolver, proposal, excerpt, shown)

        added = resolver.added[earlier:]
        resolver.replace_private_repeats(candidates.hidden)
        private = [fact for fact in candidates.hidden if not resolver.has_ended(fact, new[-1].said_at)]
        if hidden := known_facts.numbered("f", known_facts.within_budget(_related(private, added, new), chars)):
            successors = known_facts.numbered("n", added)
            answer = await self._ask(prompts.endings_prompt(hidden, successors, excerpt), Endings)
            resolver.apply_private_endings(answer, excerpt, hidden, successors)
        return list(shown.values())


@locking.short
def _load_with_context(db: Db, ids: Sequence[int]) -> list[Message]:
    """Load the messages, preceded by the turns that led up to them. Of the bot's replies, only questions are kept."""
    loaded = messages.by_ids(db, ids)
    preceding = messages.by_ids(db, [loaded[0].follows_id]) if loaded and loaded[0].follows_id else []
    follows_reply = preceding and preceding[0].kind is MessageKind.REPLY
    if follows_reply and (question := messages.question_of(db, preceding[0].id)):
        preceding.insert(0, question)
    context = [
        replace(turn, text=turn.text[-_MAX_CONTEXT_CHARS:])
        for turn in preceding
        if (turn.account_id, turn.audience) == (loaded[0].account_id, loaded[0].audience)
        and not (turn.borrowed or turn.fleeting)
    ]
    turns = [
        replace(turn, text=_last_questions(turn.text)) if turn.kind is MessageKind.REPLY else turn
        for turn in context + loaded
    ]
    return [turn for turn in turns if turn.text]


def _last_questions(reply: str) -> str:
    questions = [
        sentence.strip() for sentence in _SENTENCE.findall(reply[-_MAX_CONTEXT_CHARS:]) if contains_question(sentence)
    ]
    return " ".join(questions[-2:])


def _split(turns: Sequence[Message], new: Collection[int], max_tokens: int) -> Iterator[Excerpt]:
    """Group the turns so that each group fits one prompt. A long message is cut into pieces that keep its id."""
    groups: list[list[Message]] = [[]]
    used = 0
    for turn in turns:
        for piece in tokens.split_by_tokens(turn.text, max_tokens):
            cost = tokens.estimate_tokens(piece)
            if used + cost > max_tokens * 1.5:
                groups.append([])
                used = 0
            groups[-1].append(replace(turn, text=piece))
            used += cost
    for group in groups:
        if to_learn := [turn for turn in group if turn.id in new]:
            yield Excerpt(group, dict(enumerate(to_learn, 1)))


def _related(hidden: Sequence[KnownFact], added: Sequence[KnownFact], new: Sequence[Message]) -> list[KnownFact]:
    """Return the private facts that are worth a second call: those that share a word or a relation with the news."""
    terms = telling_terms(" ".join([*(message.text for message in new), *(known.fact.text for known in added)]))
    relations = {(known.fact.subject, known.fact.relation) for known in added}
    has_core_news = any(known.fact.core for known in added)
    return [
        known
        for known in hidden
        if (has_core_news and known.fact.core)
        or (known.fact.subject, known.fact.relation) in relations
        or not terms.isdisjoint(telling_terms(known.fact.text))
    ]
