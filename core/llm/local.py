"""Small models that run on this machine's CPU, fetched once from Hugging Face."""

import asyncio
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from core.domain.errors import Outage, describe

log = logging.getLogger(__name__)

_TOKENISER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
_RETRY_SECONDS = 600


def match_repository(name: str, repositories: Iterable[str]) -> str | None:
    """The repository that a setting names, in any letter case, with or without its owner."""
    return next((each for each in repositories if name.lower() in (each.lower(), each.split("/")[1].lower())), None)


def is_latin(text: str) -> bool:
    """Whether most of its words are in the Latin script. To an English model, all texts in another look alike."""
    found = re.findall(r"[^\W\d_]+", text)
    return 2 * sum(max(word) < "\u0250" for word in found) > len(found)


def _cached_folder(repository: str) -> Path:
    """Find a model in Hugging Face's cache by its documented layout. The library's look-up imports an HTTP stack."""
    from huggingface_hub import constants

    root = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    return root / "snapshots" / (root / "refs" / "main").read_text(encoding="utf-8").strip()


class ModelLoader[T]:
    """Loads a model in the background. Until it is there, or if it cannot be had, `get` raises `Outage`."""

    def __init__(self, repository: str, file: str, load: Callable[[str], T], without_it: str) -> None:
        self._repository, self._file, self._load, self._without_it = repository, file, load, without_it
        self._future: Future[T | None] | None = None
        self._began = 0.0

    async def get(self, patience: float = 20) -> T:
        """The model. Callers wait only until `patience` seconds after the loading began."""
        future = self._future
        if future is None or (future.done() and future.result() is None and self._age() > _RETRY_SECONDS):
            future = self._future = Future()
            self._began = time.monotonic()
            # A daemon thread, so that a download that hangs does not keep the command from ending.
            threading.Thread(target=lambda: future.set_result(self._fetch()), daemon=True).start()
        while not future.done() and self._age() < patience:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        model = future.result() if future.done() else None
        if model is None:
            raise Outage(f"{self._repository} is not loaded.")
        return model

    def _age(self) -> float:
        return time.monotonic() - self._began

    def _fetch(self) -> T | None:
        # Both libraries report their use to their makers unless told not to, before they are imported.
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        try:
            with suppress(Exception):
                if ((folder := _cached_folder(self._repository)) / self._file).exists():
                    return self._load(str(folder))
            from huggingface_hub import snapshot_download

            files = [self._file, *_TOKENISER_FILES]
            log.warning("Downloading %s from huggingface.co; this is needed once.", self._repository)
            return self._load(snapshot_download(self._repository, allow_patterns=files))
        except Exception as error:
            log.warning("Could not download %s (%s). %s", self._repository, type(error).__name__, self._without_it)
            log.debug("The download failed with %s.", describe(error))
            return None
