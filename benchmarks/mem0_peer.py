"""Runs mem0's retrieval in mem0's own environment. Reads a JSON job from stdin and writes rankings to stdout."""

import json
import os
import sys
import tempfile
from contextlib import redirect_stdout
from typing import Any

_TOP_K = 150


def rank(job: dict[str, Any], folder: str) -> list[list[list[str]]]:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    import spacy
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from mem0 import Memory

    if not spacy.util.is_package("en_core_web_sm"):
        raise SystemExit("mem0's environment lacks spaCy's en_core_web_sm, without which it would rank worse.")
    source, file = ModelSource(hf=job["model"]), "onnx/model_quantized.onnx"
    TextEmbedding.add_custom_model("same-as-whilom", PoolingType.MEAN, True, source, 384, file)
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": "same-as-whilom", "embedding_dims": 384}},
            "vector_store": {"provider": "qdrant", "config": {"path": f"{folder}/q", "embedding_model_dims": 384}},
            "llm": {"provider": "openai", "config": {"api_key": "never-called"}},
        }
    )
    if not memory.vector_store._get_bm25_encoder():
        print("mem0 could not load Qdrant/bm25, so its row is without its keyword search.", file=sys.stderr)
    ranks = []
    for number, conversation in enumerate(job["conversations"]):
        user = f"user{number}"
        for turn, text in conversation["turns"].items():
            memory.add(text, user_id=user, infer=False, metadata={"turn": turn})
        questions = conversation["questions"]
        searches = [
            memory.search(text, filters={"user_id": user}, top_k=_TOP_K, threshold=0)["results"] for text in questions
        ]
        ranks.append([[hit["metadata"]["turn"] for hit in results] for results in searches])
    return ranks


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = rank(json.load(sys.stdin), scratch)
    json.dump(result, sys.stdout)
