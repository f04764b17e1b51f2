"""Whilom's models in the shapes that Graphiti asks for."""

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

_EMBEDDED_AT_ONCE = 32


class _Terse(BaseModel):
    """Graphiti's extraction prompt explains every field, and its schema would explain each again."""

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        schema = super().model_json_schema(*args, **options)
        for shape in (schema, *schema["$defs"].values()):
            shape.pop("description", None)
            for field in shape["properties"].values():
                del field["description"], field["title"]
        return schema


_TERSE_EXTRACTION = create_model(CombinedExtraction.__name__, __base__=(_Terse, CombinedExtraction))


class ExtractionClient(LLMClient):
    """Made for one attempt at one lesson. The learner does the retrying, so Graphiti's own is left out."""

    def __init__(self, model: ChatModel, priority: RequestScheduler) -> None:
        super().__init__(None)
        self._model = model
        self._priority = priority
        self.failure: Exception | None = None
        """Graphiti swallows the errors of some calls, and would go on to store facts without their dates."""

    async def generate_response(
        self, messages: list[Message], response_model: type[BaseModel] | None = None, *_: Any, **options: Any
    ) -> dict[str, Any]:
        if response_model is BatchEdgeTimestamps:
            return await extract_fact_dates(messages, lambda prompt: self._generate_response(prompt, response_model))
        self._apply_attribute_extraction_preamble(messages, options.get("attribute_extraction", False))
        messages[0].content += get_extraction_language_instruction()
        shape = _TERSE_EXTRACTION if response_model is CombinedExtraction else response_model
        return await self._generate_response(messages, shape)

    async def _generate_response(
        self, messages: list[Message], response_model: type[BaseModel] | None = None, *_: Any, **options: Any
    ) -> dict[str, Any]:
        assert response_model is not None
        if self.failure:
            raise self.failure
        prompt = [(SystemMessage if part.role == "system" else HumanMessage)(part.content) for part in messages]
        try:
            return await self._priority.in_background(lambda: self._model.extract(prompt, response_model))
        except Exception as error:
            self.failure = error
            raise


class TrigramEmbedder:
    """Hashed character trigrams. Graphiti cannot work without vectors, and these need no model."""

    name = "trigrams"
    is_local = True
    related = 0.5
    _SIZE = 256

    async def embed(self, texts: Sequence[str]) -> Vectors:
        rows = np.zeros((len(texts), self._SIZE), np.float32)
        for row, text in zip(rows, texts, strict=True):
            padded = f"  {text.casefold()} "
            for at in range(len(padded) - 2):
                row[zlib.crc32(padded[at : at + 3].encode(errors="replace")) % self._SIZE] += 1
            row /= np.linalg.norm(row)
        return rows


class GraphEmbedder(EmbedderClient):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.same_entity_threshold = embedder.related + (1 - embedder.related) / 5
        """The cosine from which two names may be of one thing: somewhat more than being related."""

    async def create(self, input_data: str | list[str] | Iterable[int] | Iterable[Iterable[int]]) -> list[float]:
        texts = [input_data] if isinstance(input_data, str) else [str(text) for text in input_data]
        return (await self.create_batch(texts))[0]

    async def create_batch(self, input_data_list: list[str]) -> list[list[float]]:
        rows: list[list[float]] = []
        for start in range(0, len(input_data_list), _EMBEDDED_AT_ONCE):
            rows += (await self._embedder.embed(input_data_list[start : start + _EMBEDDED_AT_ONCE])).tolist()
        return rows


class NoOpReranker(CrossEncoderClient):
    """Without a cross-encoder Graphiti builds OpenAI's, which demands a key. No search here reranks."""

    async def rank(self, query: str, passages: list[str]) -> list[tuple[str, float]]:
        return [(passage, 1 / place) for place, passage in enumerate(passages, 1)]
