"""Turning text into unit vectors, with a local model or through the configured API."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from core.config.settings import DEFAULT_EMBEDDING_MODEL, Settings
from core.domain.errors import Outage, SetupError
from core.llm import endpoint as endpoints
from core.llm.bert import WEIGHTS_FILE, Bert
from core.llm.local import ModelLoader, is_latin, match_repository
from core.llm.onnx import OnnxEncoder

type Vectors = NDArray[np.float32]

MAX_EMBEDDED_CHARS = 2000
_API_SECONDS = 10
_MOST_TOKENS = 256
_FEWEST_CUT_CHARS = 64
_RECENT_VECTORS = 1024


class Embedder(Protocol):
    name: str
    is_local: bool
    related: float
    """The cosine from which two texts are about the same thing, for this model."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """One row a text. Raises `Outage` while the model is not to be had."""


@dataclass(frozen=True)
class LocalModel:
    size: int
    related: float
    file: str = "onnx/model_quantized.onnx"
    multilingual: bool = False


LOCAL_MODELS = {
    DEFAULT_EMBEDDING_MODEL: LocalModel(384, related=0.35),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": LocalModel(384, 0.45, WEIGHTS_FILE, True),
}


class _Recent:
    """A text is embedded to search with it, and soon again to store it. By digest, so that no erased text stays."""

    def __init__(self, embed: Callable[[list[str]], Awaitable[Vectors]]) -> None:
        self._embed = embed
        self._rows: dict[bytes, Vectors] = {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        keys = [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in texts]
        rows = {key: self._rows[key] for key in keys if key in self._rows}
        if new := {key: text[:MAX_EMBEDDED_CHARS] for key, text in zip(keys, texts, strict=True) if key not in rows}:
            rows.update(zip(new, await self._embed(list(new.values())), strict=True))
        self._rows |= rows
        for key in list(islice(self._rows, max(0, len(self._rows) - _RECENT_VECTORS))):
            del self._rows[key]
        return np.array([rows[key] for key in keys], np.float32)


class LocalEmbedder:
    is_local = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._model = LOCAL_MODELS[name]
        self.related = self._model.related
        without_it = "Recall goes by keywords until the embedding model (WHILOM_EMBEDDING_MODEL) can be downloaded."
        self._download = ModelLoader(name, self._model.file, self._load, without_it)
        self._recent = _Recent(self._encode)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return await self._recent.embed(texts)

    async def _encode(self, texts: list[str]) -> Vectors:
        encode = await self._download.get()
        return await asyncio.to_thread(lambda: _unit(encode(texts)))

    def _load(self, folder: str) -> Callable[[list[str]], list[Any]]:
        file = self._model.file
        encoder = Bert(folder, _MOST_TOKENS) if file == WEIGHTS_FILE else OnnxEncoder(Path(folder), file)
        return lambda texts: [encoder.mean(text) for text in texts]


class ApiEmbedder:
    is_local = False
    related = 0.45

    def __init__(self, name: str, endpoint: endpoints.Endpoint) -> None:
        import openai

        self.name = name
        self._client = openai.AsyncOpenAI(base_url=endpoint.url, api_key=endpoint.key, max_retries=0)
        self._recent = _Recent(self._ask)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return await self._recent.embed(texts)

    async def _ask(self, texts: list[str]) -> Vectors:
        try:
            rows = _unit(await self._rows([text.strip() or "." for text in texts]))
            if len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
                raise ValueError
        except Exception as error:
            raise Outage(
                f"The model server gave no vectors ({type(error).__name__}), so recall goes by keywords. "
                "Check WHILOM_EMBEDDING_MODEL."
            ) from None
        return rows

    async def _rows(self, texts: list[str]) -> list[list[float]]:
        """A text that is too long for the model is cut shorter, or it would hold up all those after it."""
        from core.llm.failures import is_too_long

        timeout = _API_SECONDS * (1 if len(texts) == 1 else 6)
        try:
            answer = await self._client.embeddings.create(
                model=self.name, input=texts, encoding_format="float", timeout=timeout
            )
        except Exception as error:
            if not is_too_long(error) or len("".join(texts)) < _FEWEST_CUT_CHARS:
                raise
            singly = texts if len(texts) > 1 else [texts[0][: len(texts[0]) // 2]]
            return [row for text in singly for row in await self._rows([text])]
        # Some servers leave out an index of 0.
        return [row.embedding for row in sorted(answer.data, key=lambda row: row.index or 0)]


def choose_embedder(settings: Settings) -> Embedder | None:
    name = settings.whilom_embedding_model
    if name.lower() == "none":
        return None
    embedder = open_embedder(name, settings)
    if embedder is None:
        raise SetupError(
            f"WHILOM_EMBEDDING_MODEL is no local model that Whilom knows. Use {', '.join(LOCAL_MODELS)} or none, "
            "or set OPENAI_API_KEY or OPENAI_BASE_URL for a server that has it."
        )
    return embedder


def open_embedder(name: str, settings: Settings) -> Embedder | None:
    """None if it is no local model and there is no server to ask."""
    if known := match_repository(name, LOCAL_MODELS):
        return LocalEmbedder(known)
    endpoint = endpoints.for_replies(settings)
    return ApiEmbedder(name, endpoint) if endpoint else None


def supports_script(embedder: Embedder, text: str) -> bool:
    """Whether the model knows the text's script. A served one is taken to."""
    return embedder.name not in LOCAL_MODELS or LOCAL_MODELS[embedder.name].multilingual or is_latin(text)


def _unit(rows: Any) -> Vectors:
    matrix = np.asarray(rows, dtype=np.float32)
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-9), dtype=np.float32)
