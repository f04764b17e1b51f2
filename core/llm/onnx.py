"""A sentence encoder in ONNX format, run by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from core.llm.bert import Floats


class OnnxEncoder:
    def __init__(self, folder: Path, file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(config["model_max_length"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A memory plan is kept for each input length, and nearly every text has another.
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
