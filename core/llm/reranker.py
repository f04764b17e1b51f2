"""Rerank the best memories with a cross-encoder, which reads each one together with the query."""

import asyncio
from collections.abc import Sequence

import numpy as np

from core.config.settings import Settings
from core.domain.errors import SetupError
from core.domain.languages import is_latin
from core.llm.local import WEIGHTS_FILE, Bert, Floats, ModelLoader, match_repository

RERANKERS = ("cross-encoder/ms-marco-MiniLM-L6-v2",)
_MAX_TOKENS = 256


class Reranker:
    def __init__(self, name: str) -> None:
        notice = "Recall works without the reranker (WHILOM_RERANKER_MODEL) until it can be downloaded."
        self._loader = ModelLoader(name, WEIGHTS_FILE, lambda folder: Bert(folder, _MAX_TOKENS), notice)

    def reads(self, text: str) -> bool:
        """Whether the model understands the text's script."""
        return is_latin(text)

    async def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Score how well each text answers the query. Raises `Outage` while the model is unavailable."""
        model = await self._loader.get()
        return await asyncio.to_thread(lambda: np.array([model.classify(query, text) for text in texts], np.float32))


def choose_reranker(settings: Settings) -> Reranker | None:
    name = settings.whilom_reranker_model
    if name is None or name.lower() == "none":
        return None
    if repository := match_repository(name, RERANKERS):
        return Reranker(repository)
    raise SetupError(f"WHILOM_RERANKER_MODEL is not a supported reranker. Use {', '.join(RERANKERS)} or none.")
