"""Turn text into unit vectors, with a local model or through the configured API."""

import asyncio
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from core.config.settings import DEFAULT_EMBEDDING_MODEL, Settings
from core.domain.errors import Outage, SetupError
from core.domain.languages import is_latin
from core.llm import endpoint as endpoints
from core.llm.local import WEIGHTS_FILE, Bert, ModelLoader, OnnxEncoder, match_repository, read_dictionary

type Vectors = NDArray[np.float32]

MAX_EMBEDDED_CHARS = 2000
_API_TIMEOUT_SECONDS = 10
_MAX_TOKENS = 256
_MIN_CHARS_TO_SHORTEN = 64
_MAX_CACHED_VECTORS = 1024


class Embedder(Protocol):
    name: str
    is_local: bool
    related: float
    """The cosine similarity above which this model's vectors show two texts to be about the same thing."""
    loosely_related: float
    """The similarity above which a text is worth showing to a person whose search has no match."""
    same_meaning: float
    """The similarity above which two sentences say the same. `benchmarks/erasure_reach.py` measures both errors."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one row for each text. Raises `Outage` while the model is unavailable."""


@dataclass(frozen=True)
class LocalModel:
    size: int
    related: float
    same_meaning: float
    file: str = "onnx/model_quantized.onnx"
    multilingual: bool = False
    loosely_related: float | None = None
    """`benchmarks/searches.py` shows the effect. None lists nothing below `related`."""


LOCAL_MODELS = {
    DEFAULT_EMBEDDING_MODEL: LocalModel(384, related=0.35, same_meaning=0.45, loosely_related=0.25),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": LocalModel(
        384, related=0.45, same_meaning=0.5, file=WEIGHTS_FILE, multilingual=True, loosely_related=0.3
    ),
}


class _VectorCache:
    """Caches recent vectors, because a message is embedded for a search and soon afterwards for storage.

    The keys are digests, so that the cache never holds text that was erased.
    """

    def __init__(self) -> None:
        self._vectors: OrderedDict[bytes, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, text: str) -> Vectors | None:
        return self._vectors.get(self._key(text))

    def put(self, text: str, vector: Vectors) -> None:
        with self._lock:
            self._vectors[self._key(text)] = vector
            if len(self._vectors) > _MAX_CACHED_VECTORS:
                self._vectors.popitem(last=False)

    @staticmethod
    def _key(text: str) -> bytes:
        return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class LocalEmbedder:
    is_local = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._model = LOCAL_MODELS[name]
        self.related, self.same_meaning = self._model.related, self._model.same_meaning
        self.loosely_related = self._model.loosely_related or self.related
        notice = "Recall goes by keywords until the embedding model (WHILOM_EMBEDDING_MODEL) can be downloaded."
        self._loader = ModelLoader(name, self._model.file, self._load, notice)
        self._cache = _VectorCache()
        self._folder: Path | None = None
        self._dictionary: dict[str, int] = {}

    async def dictionary(self) -> dict[str, int]:
        """Return the words that the model knows, ranked by frequency, or none while it is not loaded."""
        if self._folder and not self._dictionary:
            self._dictionary = await asyncio.to_thread(read_dictionary, self._folder)
        return self._dictionary

    async def embed(self, texts: Sequence[str]) -> Vectors:
        cached = [vector for text in texts if (vector := self._cache.get(text)) is not None]
        if len(cached) == len(texts):
            return np.array(cached, np.float32)
        encoder = await self._loader.get()
        return await asyncio.to_thread(lambda: np.array([self._embed_one(encoder, text) for text in texts]))

    def _embed_one(self, encoder: Bert | OnnxEncoder, text: str) -> Vectors:
        """The cache is asked at the last moment, because a search and the background task often want the same text."""
        if (vector := self._cache.get(text)) is None:
            vector = _normalize(encoder.mean(text[:MAX_EMBEDDED_CHARS]))
            self._cache.put(text, vector)
        return vector

    def _load(self, folder: str) -> Bert | OnnxEncoder:
        file = self._model.file
        encoder = Bert(folder, _MAX_TOKENS) if file == WEIGHTS_FILE else OnnxEncoder(Path(folder), file)
        self._folder = Path(folder)
        return encoder


class ApiEmbedder:
    is_local = False
    related = 0.45
    loosely_related = 0.35
    same_meaning = 0.6

    def __init__(self, name: str, endpoint: endpoints.Endpoint) -> None:
        import openai

        self.name = name
        self._client = openai.AsyncOpenAI(base_url=endpoint.url, api_key=endpoint.key, max_retries=0)
        self._cache = _VectorCache()

    async def embed(self, texts: Sequence[str]) -> Vectors:
        vectors = {text: self._cache.get(text) for text in texts}
        if uncached := [text for text, vector in vectors.items() if vector is None]:
            for text, vector in zip(uncached, await self._encode(uncached), strict=True):
                vectors[text] = vector
                self._cache.put(text, vector)
        return np.array([vectors[text] for text in texts], np.float32)

    async def _encode(self, texts: list[str]) -> Vectors:
        try:
            rows = _normalize(await self._request_vectors([text[:MAX_EMBEDDED_CHARS].strip() or "." for text in texts]))
            if len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
                raise ValueError
        except Exception as error:
            raise Outage(
                f"The model server gave no vectors ({type(error).__name__}), so recall goes by keywords. "
                "Check WHILOM_EMBEDDING_MODEL."
            ) from None
        return rows

    async def _request_vectors(self, texts: list[str]) -> list[list[float]]:
        """Request vectors. A text that is too long for the model is shortened, so that it blocks no later ones."""
        from core.llm.failures import is_too_long

        timeout = _API_TIMEOUT_SECONDS * (1 if len(texts) == 1 else 6)
        try:
            response = await self._client.embeddings.create(
                model=self.name, input=texts, encoding_format="float", timeout=timeout
            )
        except Exception as error:
            if not is_too_long(error) or len("".join(texts)) < _MIN_CHARS_TO_SHORTEN:
                raise
            if len(texts) > 1:
                return [row for text in texts for row in await self._request_vectors([text])]
            [text] = texts
            return await self._request_vectors([text[: len(text) // 2]])
        # Some servers leave out an index of 0.
        return [row.embedding for row in sorted(response.data, key=lambda row: row.index or 0)]


def choose_embedder(settings: Settings) -> Embedder | None:
    name = settings.whilom_embedding_model
    if name.lower() == "none":
        return None
    embedder = open_embedder(name, settings)
    if embedder is None:
        raise SetupError(
            f"WHILOM_EMBEDDING_MODEL is not a supported local model. Use {', '.join(LOCAL_MODELS)} or none, "
            "or set OPENAI_API_KEY or OPENAI_BASE_URL for a server that has it."
        )
    return embedder


def open_embedder(name: str, settings: Settings) -> Embedder | None:
    """Return the embedder with this name, or None if it is not a local model and no server is configured."""
    if repository := match_repository(name, LOCAL_MODELS):
        return LocalEmbedder(repository)
    endpoint = endpoints.for_replies(settings)
    return ApiEmbedder(name, endpoint) if endpoint else None


def supports_script(embedder: Embedder, text: str) -> bool:
    """Whether the model understands the text's script. A model behind an API is assumed to."""
    return embedder.name not in LOCAL_MODELS or LOCAL_MODELS[embedder.name].multilingual or is_latin(text)


def _normalize(rows: Any) -> Vectors:
    matrix = np.asarray(rows, dtype=np.float32)
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-9), dtype=np.float32)
