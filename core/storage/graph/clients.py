"""Adapters that give Graphiti Whilom's chat and embedding models."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from graphiti_core.cross_encoder.client import CrossEncoderClient
from graphiti_core.embedder.client import EmbedderClient
from graphiti_core.llm_client.client import LLMClient, get_extraction_language_instruction
from graphiti_core.prompts.extract_edges import BatchEdgeTimestamps
from graphiti_core.prompts.extract_nodes_and_edges import CombinedExtraction
from graphiti_core.prompts.models import Message
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel, create_model

from core.llm.chat import ChatModel
from core.llm.embedding import Embedder, Vectors
from core.llm.scheduler import RequestScheduler
from core.storage.graph.dates import extract_fact_dates

_EMBEDDING_BATCH_SIZE = 32


class _Terse(BaseModel):
    """Graphiti's extraction prompt explains every field, and its schema would explain each again."""

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        schema = super().model_json_schema(*args, **options)
        for definition in (schema, *schema["$defs"].values()):
            definition.pop("description", None)
            for field in definition["properties"].values():
                del field["description"], field["title"]
        return schema


_TERSE_EXTRACTION = create_model(CombinedExtraction.__name__, __base__=(_Terse, CombinedExtraction))


class ExtractionClient(LLMClient):
    """Graphiti's model client for one attempt at one extraction. The learner retries, so this client does not."""

    def __init__(self, model: ChatModel, scheduler: RequestScheduler) -> None:
        super().__init__(None)
        self._model = model
        self._scheduler = scheduler
        self.failure: Exception | None = None
        """The first error of any call. Graphiti swallows some, and would then store facts without their dates."""

    async def generate_response(
        self, messages: list[Message], response_model: type[BaseModel] | None = None, *_: Any, **options: Any
    ) -> dict[str, Any]:
        if response_model is BatchEdgeTimestamps:
            return await extract_fact_dates(messages, lambda prompt: self._generate_response(prompt, response_model))
        self._apply_attribute_extraction_preamble(messages, options.get("attribute_extraction", False))
        messages[0].content += get_extraction_language_instruction()
        output_model = _TERSE_EXTRACTION if response_model is CombinedExtraction else response_model
        return await self._generate_response(messages, output_model)

    async def _generate_response(
        self, messages: list[Message], response_model: type[BaseModel] | None = None, *_: Any, **options: Any
    ) -> dict[str, Any]:
        assert response_model is not None
        if self.failure:
            raise self.failure
        prompt = [(SystemMessage if part.role == "system" else HumanMessage)(part.content) for part in messages]
        try:
            return await self._scheduler.in_background(lambda: self._model.extract(prompt, response_model))
        except Exception as error:
            self.failure = error
            raise


class TrigramEmbedder:
    """Embeds text as hashed character trigrams. Graphiti cannot work without vectors, and these need no model."""

    name = "trigrams"
    is_local = True
    related = 0.5
    _SIZE = 256

    async def embed(self, texts: Sequence[str]) -> Vectors:
        rows = np.zeros((len(texts), self._SIZE), np.float32)
        for row, text in zip(rows, texts, strict=True):
            padded = f"  {text.casefold()} "
            for start in range(len(padded) - 2):
                row[zlib.crc32(padded[start : start + 3].encode(errors="replace")) % self._SIZE] += 1
            row /= np.linalg.norm(row)
        return rows


class GraphEmbedder(EmbedderClient):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.same_entity_threshold = embedder.related + (1 - embedder.related) / 5
        """The cosine above which two names may mean the same entity: somewhat stricter than being related."""

    async def create(self, input_data: str | list[str] | Iterable[int] | Iterable[Iterable[int]]) -> list[float]:
        texts = [input_data] if isinstance(input_data, str) else [str(text) for text in input_data]
        return (await self.create_batch(texts))[0]

    async def create_batch(self, input_data_list: list[str]) -> list[list[float]]:
        rows: list[list[float]] = []
        for start in range(0, len(input_data_list), _EMBEDDING_BATCH_SIZE):
            rows += (await self._embedder.embed(input_data_list[start : start + _EMBEDDING_BATCH_SIZE])).tolist()
        return rows


class NoOpReranker(CrossEncoderClient):
    """Keeps the order. Without a cross-encoder, Graphiti would create OpenAI's, which requires a key."""

    async def rank(self, query: str, passages: list[str]) -> list[tuple[str, float]]:
        return [(passage, 1 / rank) for rank, passage in enumerate(passages, 1)]
