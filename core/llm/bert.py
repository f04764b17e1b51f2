"""A BERT encoder in NumPy, for the small models that their makers publish as safetensors. It spares users torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

WEIGHTS_FILE = "model.safetensors"
_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, folder: str, most_tokens: int) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        config = json.loads((Path(folder) / "config.json").read_text(encoding="utf-8"))
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(most_tokens)
        opener: Any = safe_open
        self._file = opener(str(Path(folder) / WEIGHTS_FILE), "numpy")
        names = {name.removeprefix("bert."): name for name in self._file.keys()}  # noqa: SIM118
        # A multilingual vocabulary is most of the file, so its rows stay on the disk until a text needs them.
        self._words = self._file.get_slice(names.pop(_WORDS))
        self._weights: dict[str, Floats] = {short: self._file.get_tensor(name) for short, name in names.items()}

    def mean(self, text: str) -> Floats:
        """The text's vector: the mean of its tokens'."""
        return np.asarray(self._encode(text).mean(axis=0))

    def classify(self, first: str, second: str) -> float:
        """A cross-encoder's score for a pair of texts."""
        pooled = np.tanh(self._dense("pooler.dense", self._encode(first, second)[:1]))
        return float(self._dense("classifier", pooled)[0, 0])

    def _encode(self, first: str, second: str | None = None) -> Floats:
        tokens = self._tokenizer.encode(first, second)
        states = np.concatenate([self._words[number : number + 1] for number in tokens.ids])
        states += self._weights["embeddings.position_embeddings.weight"][: len(states)]
        states += self._weights["embeddings.token_type_embeddings.weight"][tokens.type_ids]
        states = self._normalised("embeddings.LayerNorm", states)
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._normalised(f"{layer}.attention.output.LayerNorm", states + attended)
            widened = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._normalised(
                f"{layer}.output.LayerNorm", states + self._dense(f"{layer}.output.dense", widened)
            )
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        queries, keys, values = (
            self._dense(f"{name}.{part}", states).reshape(len(states), self._heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(1, 2) / queries.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray((shares / shares.sum(axis=-1, keepdims=True)) @ values).swapaxes(0, 1).reshape(states.shape)

    def _dense(self, name: str, states: Floats) -> Floats:
        return (self._weights[f"{name}.weight"] @ states.T).T + self._weights[f"{name}.bias"]

    def _normalised(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return np.asarray(scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])


def _gelu(x: Floats) -> Floats:
    """The tanh form, since NumPy has no erf. The two differ by less than 0.001."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
