"""A cross-encoder, which reads the query together with each of the best memories."""

import asyncio
from collections.abc import Sequence

import numpy as np

from core.config.settings import Settings
from core.domain.errors import SetupError
from core.llm.bert import WEIGHTS_FILE, Bert, Floats
from core.llm.local import ModelLoader, is_latin, match_repository

RERANKERS = ("cross-encoder/ms-marco-MiniLM-L6-v2",)
_MOST_TOKENS = 256


class Reranker:
    def __init__(self, name: str) -> None:
        without_it = "Recall goes on without the reranker (WHILOM_RERANKER_MODEL) until it can be downloaded."
        self._download = ModelLoader(name, WEIGHTS_FILE, lambda folder: Bert(folder, _MOST_TOKENS), without_it)

    def reads(self, text: str) -> bool:
        return is_latin(text)

    async def score(self, query: str, texts: Sequence[str]) -> Floats:
        """Higher for a text that answers the query better. Raises `Outage` while the model is not to be had."""
        model = await self._download.get()
        return await asyncio.to_thread(lambda: np.array([model.classify(query, text) for text in texts], np.float32))


def choose_reranker(settings: Settings) -> Reranker | None:
    name = settings.whilom_reranker_model
    if name is None or name.lower() == "none":
        return None
    if known := match_repository(name, RERANKERS):
        return Reranker(known)
    raise SetupError(f"WHILOM_RERANKER_MODEL is no reranker that Whilom knows. Use {', '.join(RERANKERS)} or none.")
