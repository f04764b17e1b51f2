"""Download small encoder models from Hugging Face, and run them on this machine's CPU."""

import asyncio
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.domain.errors import Outage, describe

log = logging.getLogger(__name__)

type Floats = NDArray[np.float32]

WEIGHTS_FILE = "model.safetensors"
_WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_TOKENISER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
_RETRY_SECONDS = 600


def match_repository(name: str, repositories: Iterable[str]) -> str | None:
    """Return the repository that a setting names, in any letter case, with or without its owner."""
    for repository in repositories:
        if name.lower() in (repository.lower(), repository.split("/")[1].lower()):
            return repository
    return None


def _cached_folder(repository: str) -> Path:
    """Find a model in Hugging Face's cache by its documented layout, as the library's lookup is slow to import."""
    from huggingface_hub import constants

    root = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    return root / "snapshots" / (root / "refs" / "main").read_text(encoding="utf-8").strip()


class ModelLoader[T]:
    """Loads a model in the background. `get` raises `Outage` while it is loading or if the download failed."""

    def __init__(self, repository: str, file: str, load: Callable[[str], T], fallback_notice: str) -> None:
        """`fallback_notice` tells the operator what happens while the model is unavailable."""
        self._repository = repository
        self._file = file
        self._load = load
        self._fallback_notice = fallback_notice
        self._future: Future[T | None] | None = None
        self._started_at = 0.0

    async def get(self, wait_seconds: float = 20) -> T:
        """Return the model, waiting for it until `wait_seconds` after loading began."""
        future = self._future
        if future is None or (future.done() and future.result() is None and self._elapsed() > _RETRY_SECONDS):
            future = self._future = Future()
            self._started_at = time.monotonic()
            # The thread is a daemon so that a hanging download does not keep the command from exiting.
            threading.Thread(target=lambda: future.set_result(self._fetch()), daemon=True).start()
        while not future.done() and self._elapsed() < wait_seconds:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        model = future.result() if future.done() else None
        if model is None:
            raise Outage(f"{self._repository} is not loaded.")
        return model

    def _elapsed(self) -> float:
        return time.monotonic() - self._started_at

    def _fetch(self) -> T | None:
        # Hugging Face and ONNX Runtime send telemetry unless it is turned off before they are imported.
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
            log.warning("Could not download %s (%s). %s", self._repository, type(error).__name__, self._fallback_notice)
            log.debug("The download failed with %s.", describe(error))
            return None


def read_dictionary(folder: Path) -> dict[str, int]:
    """Return the whole words in a tokenizer's vocabulary with their ids, which are lower for more frequent words."""
    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    if isinstance(vocabulary, list):  # SentencePiece marks the start of a word, where WordPiece marks its other parts.
        vocabulary = {piece[1:].lower(): rank for rank, (piece, _) in enumerate(vocabulary) if piece[0] == "▁"}
    return {word: rank for word, rank in vocabulary.items() if word.isalpha()}


class OnnxEncoder:
    """A sentence encoder in ONNX format, run by ONNX Runtime."""

    def __init__(self, folder: Path, file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(config["model_max_length"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # The runtime would keep a memory plan for each input length, and nearly every text has a different length.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(str(folder / file), options, ["CPUExecutionProvider"])

    def mean(self, text: str) -> Floats:
        """Return the mean of the vectors of the text's tokens.

        Texts are never batched: an int8 model scales a batch as a whole, so a vector would depend on the other texts.
        """
        tokens = self._tokenizer.encode(text)
        inputs = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        states = self._session.run(None, {name: np.array([row], np.int64) for name, row in inputs.items()})[0]
        return np.asarray(states[0].mean(axis=0, dtype=np.float64), np.float32)


class Bert:
    """A BERT encoder in NumPy, for models published as safetensors. It avoids a dependency on torch."""

    def __init__(self, folder: str, max_tokens: int) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        config = json.loads((Path(folder) / "config.json").read_text(encoding="utf-8"))
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)
        opener: Any = safe_open
        self._file = opener(str(Path(folder) / WEIGHTS_FILE), "numpy")
        names = {name.removeprefix("bert."): name for name in self._file.keys()}  # noqa: SIM118
        # A multilingual vocabulary is most of the file, so its rows stay on the disk until a text needs them.
        self._word_embeddings = self._file.get_slice(names.pop(_WORD_EMBEDDINGS))
        self._weights: dict[str, Floats] = {short: self._file.get_tensor(name) for short, name in names.items()}

    def mean(self, text: str) -> Floats:
        """Return the mean of the vectors of the text's tokens."""
        return np.asarray(self._encode(text).mean(axis=0))

    def classify(self, first: str, second: str) -> float:
        """Return a cross-encoder's score for a pair of texts."""
        pooled = np.tanh(self._dense("pooler.dense", self._encode(first, second)[:1]))
        return float(self._dense("classifier", pooled)[0, 0])

    def _encode(self, first: str, second: str | None = None) -> Floats:
        tokens = self._tokenizer.encode(first, second)
        states = np.concatenate([self._word_embeddings[token_id : token_id + 1] for token_id in tokens.ids])
        states += self._weights["embeddings.position_embeddings.weight"][: len(states)]
        states += self._weights["embeddings.token_type_embeddings.weight"][tokens.type_ids]
        states = self._layer_norm("embeddings.LayerNorm", states)
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._layer_norm(f"{layer}.attention.output.LayerNorm", states + attended)
            intermediate = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._layer_norm(
                f"{layer}.output.LayerNorm", states + self._dense(f"{layer}.output.dense", intermediate)
            )
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        queries, keys, values = (
            self._dense(f"{name}.{part}", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(1, 2) / queries.shape[-1] ** 0.5
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray((weights / weights.sum(axis=-1, keepdims=True)) @ values).swapaxes(0, 1).reshape(states.shape)

    def _dense(self, name: str, states: Floats) -> Floats:
        return (self._weights[f"{name}.weight"] @ states.T).T + self._weights[f"{name}.bias"]

    def _layer_norm(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return np.asarray(scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])


def _gelu(x: Floats) -> Floats:
    """Approximate GELU with tanh, because NumPy has no erf. The error is below 0.001."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
