"""The steps that extracting facts from a person's messages and from a channel's have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import now
from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, ExtractionResult, Message, MessageKind
from core.domain.words import distinctive_terms
from core.llm.chat import ChatModel
from core.llm.scheduler import RequestScheduler
from core.memory.learning import entities, grounding, known_facts, prompts
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.ontology import Ontology
from core.memory.learning.prompts import Excerpt, Proposal
from core.memory.learning.resolution import Resolver
from core.memory.recall import Recall
from core.storage.journal import Journal, facts


class Extractor(ABC):
    """Asks the model what messages add to a memory and what they end. It writes nothing."""

    uses_channel_budget: ClassVar[bool] = False

    def __init__(
        self, journal: Journal, recall: Recall, model: ChatModel, scheduler: RequestScheduler, ontology: Ontology
    ) -> None:
        self._journal = journal
        self._recall = recall
        self._model = model
        self._scheduler = scheduler
        self._ontology = ontology

    @abstractmethod
    async def load_turns(self, job: Job[LearnPayload]) -> list[Message]:
        """Return the job's messages, with the earlier turns that explain them."""

    @abstractmethod
    def informative_ids(self, new: Sequence[Message], turns: Sequence[Message]) -> set[int]:
        """Return the ids of the `new` ones among the turns that are worth a call to the model."""

    @abstractmethod
    async def extract(self, account: AccountRow, new: Collection[int], turns: Sequence[Message]) -> ExtractionResult:
        """Find what the `new` ones among the turns add and end. The turns share one audience."""

    async def probe_model(self) -> None:
        """Extract from a harmless sentence, which raises if the model cannot extract at all."""
        await self._scheduler.in_background(lambda: extract_sample(self._model, self._ontology, "Good morning."))

    async def _ask[T: BaseModel](self, prompt: Sequence[BaseMessage], shape: type[T]) -> T:
        return shape.model_validate(await self._scheduler.in_background(lambda: self._model.extract(prompt, shape)))

    async def _resolve(
        self,
        account: AccountRow,
        resolver: Resolver,
        proposal: Proposal,
        excerpt: Excerpt,
        shown: Mapping[str, KnownFact],
    ) -> None:
        stored = await self._journal.read(facts.entities_named, account.id, entities.names_in(proposal))
        if resolver.apply(proposal, excerpt, shown, stored).is_made_up:
            self._model.warn(
                f"{self._model.name} made up facts or endings while learning, and they were dropped. "
                "If this keeps happening, set WHILOM_EXTRACTION_MODEL to a larger model."
            )

    async def _sources_of_copied_words(self, resolver: Resolver, shown: Collection[KnownFact]) -> set[int]:
        """Return the messages behind the known facts from which new ones took words, for erasure to follow."""
        copied = resolver.copied_terms()
        quoted = [known.fact for known in shown if known.fact.id and copied & distinctive_terms([known.fact.text])]
        return await self._journal.read(known_facts.messages_behind, quoted) if quoted else set()


async def extract_sample(model: ChatModel, ontology: Ontology, text: str = "I live in Lisbon.") -> int:
    """Run the extraction on one sentence, and return how many of the model's facts would be stored."""
    message = Message(0, 0, PRIVATE_AUDIENCE, "", MessageKind.SAID, None, "", text, now(), "UTC", None, False, None)
    excerpt = Excerpt([message], {1: message})
    proposal = Proposal.model_validate(await model.extract(prompts.extraction_prompt(ontology, {}, excerpt), Proposal))
    return len(grounding.grounded(proposal, excerpt, {}).add)
