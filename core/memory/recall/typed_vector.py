"""Embed a search that a person typed, which is often a single word, so that it lands near the statements about it."""

import numpy as np

from core.domain import words
from core.domain.common_words import COMMON_TERMS, EVERYDAY_TERMS
from core.llm.embedding import Embedder, Vectors

_GENERAL_TERMS = COMMON_TERMS | EVERYDAY_TERMS | words.key_terms("favourite name called")
"""Words that say little about the topic of a search that has other words, as in "passport number"."""
_VAGUE_WORD = "something"
_TEMPLATES = ("what is my {}?", "types of {}")
"""A word alone is closest to words of its own kind. In these phrases, it comes closer to its examples."""
_MAX_TOPIC_WORDS = 2
_MIN_LENGTH = 0.5
"""What is left of a vague search is not stretched to the full length, since it is mostly noise."""


async def embed_typed(embedder: Embedder, text: str) -> Vectors:
    """Return the search's vector without what it shares with any vague text, such as "never mind"."""
    texts, vague_texts = [text], [_VAGUE_WORD]
    if 0 < len(topic := _topic_words(text)) <= _MAX_TOPIC_WORDS:
        texts += [template.format(" ".join(topic)) for template in _TEMPLATES]
        vague_texts += [template.format(_VAGUE_WORD) for template in _TEMPLATES]
    vectors, vague = await embedder.embed(texts), await embedder.embed(vague_texts)
    specific = vectors - vague * np.vecdot(vague, vectors)[:, np.newaxis]
    return _stretch(_stretch(specific).mean(axis=0))


def _topic_words(text: str) -> list[str]:
    keywords = [word.strip("?!.,") for word in text.split() if words.key_terms(word)]
    return [word for word in keywords if not words.key_terms(word) <= _GENERAL_TERMS] or keywords


def _stretch(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(_MIN_LENGTH), np.float32)
