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
        user, waiting, rankings = f"user{number}", dict(conversation["turns"]), {}
        # In the order of asking, so that mem0 holds only what had been said by then.
        for place, question in sorted(enumerate(conversation["questions"]), key=lambda item: len(item[1]["turns"])):
            for turn in filter(waiting.__contains__, question["turns"]):
                memory.add(waiting.pop(turn), user_id=user, infer=False, metadata={"turn": turn})
            hits = memory.search(question["text"], filters={"user_id": user}, top_k=_TOP_K, threshold=0)["results"]
            rankings[place] = [hit["metadata"]["turn"] for hit in hits]
        ranks.append([rankings[place] for place in sorted(rankings)])
    return ranks


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = rank(json.load(sys.stdin), scratch)
    json.dump(result, sys.stdout)
