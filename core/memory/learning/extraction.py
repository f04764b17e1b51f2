"""Extract facts from messages in one model call, and a second only if a room's message may end a private fact."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import now
from core.domain.records import AccountRow, ExtractionResult, Message, MessageKind, user_entity
from core.domain.repeats import telling_terms
from core.llm import tokens
from core.llm.chat import ChatModel
from core.llm.scheduler import RequestScheduler
from core.memory.learning import entities, grounding, known_facts, prompts
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.ontology import Ontology
from core.memory.learning.prompts import Endings, Excerpt, Proposal, ProposalWithFields
from core.memory.learning.resolution import Resolver
from core.memory.recall import Recall
from core.storage.journal import Journal, facts

_KNOWN_FACT_CHARS = 900
"""For one short message. Longer text touches more facts, so it gets as much again as its own length."""
_MAX_KNOWN_FACT_CHARS = 5000
_MAX_TEXT_TOKENS = 3000
"""Models overlook facts in a longer text, even if it fits their context."""
_MIN_TEXT_TOKENS = 150
_CONTEXT_SHARES = 5
"""The text and the known facts get one share of the free context each, and the answer the rest."""


class Extractor:
    def __init__(
        self, journal: Journal, recall: Recall, model: ChatModel, scheduler: RequestScheduler, ontology: Ontology
    ) -> None:
        self._journal = journal
        self._recall = recall
        self._model = model
        self._scheduler = scheduler
        self._ontology = ontology

    async def extract(self, account: AccountRow, new: Collection[int], turns: Sequence[Message]) -> ExtractionResult:
        """Find what the `new` ones among the turns add and end. The turns share one audience. Nothing is written."""
        instructions = tokens.estimate_tokens(prompts.extraction_instructions(self._ontology))
        share = (await self._model.context_tokens() - instructions) // _CONTEXT_SHARES
        resolver = Resolver(self._ontology, user_entity(account.group_id), turns)
        shown: list[KnownFact] = []
        for excerpt in _split(turns, new, max(_MIN_TEXT_TOKENS, min(share, _MAX_TEXT_TOKENS))):
            text_chars = sum(len(message.text) for message in excerpt.new.values())
            chars = min(_KNOWN_FACT_CHARS + text_chars, _MAX_KNOWN_FACT_CHARS, 2 * share)
            shown += await self._extract_excerpt(account, excerpt, resolver, chars)
        copied_from = await self._journal.read(known_facts.sources_of_copied_words, resolver.added, shown)
        return resolver.result({*(turn.id for turn in turns), *copied_from})

    async def probe_model(self) -> None:
        """Extract from a harmless sentence, which raises if the model cannot extract at all."""
        await self._scheduler.in_background(lambda: extract_sample(self._model, self._ontology, "Good morning."))

    async def _extract_excerpt(
        self, account: AccountRow, excerpt: Excerpt, resolver: Resolver, chars: int
    ) -> list[KnownFact]:
        """Apply the model's proposal for one prompt, and return the known facts that were in that prompt."""
        new = list(excerpt.new.values())
        candidates = await known_facts.find_candidates(self._journal, self._recall, new)
        current = (k for k in [*resolver.added[::-1], *candidates.visible] if not resolver.has_ended(k, new[0].said_at))
        shown = known_facts.numbered("f", known_facts.within_budget(current, chars))
        shape = ProposalWithFields if self._ontology.has_fields else Proposal
        proposal = await self._ask(prompts.extraction_prompt(self._ontology, shown, excerpt), shape)
        if grounding.is_made_up(proposal, excerpt, shown):
            self._model.warn(
                f"{self._model.name} made up facts or endings while learning, and they were dropped. "
                "If this keeps happening, set WHILOM_EXTRACTION_MODEL to a larger model."
            )
        stored = await self._journal.read(facts.entities_named, account.id, entities.names_in(proposal))
        earlier = len(resolver.added)
        resolver.apply(proposal, excerpt, shown, stored)

        added = resolver.added[earlier:]
        resolver.replace_private_repeats(candidates.hidden)
        private = [known for known in candidates.hidden if not resolver.has_ended(known, new[-1].said_at)]
        if hidden := known_facts.numbered("f", known_facts.within_budget(_related(private, added, new), chars)):
            successors = known_facts.numbered("n", added)
            answer = await self._ask(prompts.endings_prompt(hidden, successors, excerpt), Endings)
            resolver.apply_private_endings(answer, excerpt, hidden, successors)
        return list(shown.values())

    async def _ask[T: BaseModel](self, prompt: Sequence[BaseMessage], shape: type[T]) -> T:
        return shape.model_validate(await self._scheduler.in_background(lambda: self._model.extract(prompt, shape)))


async def extract_sample(model: ChatModel, ontology: Ontology, text: str = "I live in Lisbon.") -> int:
    """Run the extraction on one sentence, and return how many of the model's facts would be stored."""
    message = Message(0, 0, PRIVATE_AUDIENCE, "", MessageKind.SAID, None, "", text, now(), "UTC", None, False, None)
    excerpt = Excerpt([message], {1: message})
    proposal = Proposal.model_validate(await model.extract(prompts.extraction_prompt(ontology, {}, excerpt), Proposal))
    return len(grounding.grounded(proposal, excerpt, {}).add)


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
