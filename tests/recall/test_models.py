import pytest

from core.domain.errors import SetupError
from core.llm.local import ModelLoader
from core.memory.learning.embeddings import EmbeddingBacklog
from core.storage.journal import vectors
from tests.recall.person import chatter, texts

MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"
RERANKER = "ms-marco-MiniLM-L6-v2"
PUPPY = "My puppy chewed the carpet"


@pytest.fixture
def patient(monkeypatch):
    """A first download takes longer than a reply would wait."""
    monkeypatch.setattr(ModelLoader.get, "__defaults__", (200,))


async def test_a_change_of_model_leaves_no_gap_while_the_new_vectors_are_made(person, model):
    await (await person()).said(PUPPY, *chatter(40))
    ann = await person(**model.env, WHILOM_EMBEDDING_MODEL="served-embedder")

    assert PUPPY in texts(await ann.recall("trouble with a dog", matches_only=True))

    await EmbeddingBacklog(ann.store.journal, ann.store.embedder).drain()
    await ann.store.journal.write(vectors.drop_other_models, "served-embedder")
    assert await ann.best("carpet") == PUPPY
    assert len(await ann.store.journal.read(vectors.load, "message", "served-embedder", range(100))) == 41


async def test_recall_goes_on_while_the_embedding_server_is_away(person, model):
    await (await person(WHILOM_EMBEDDING_MODEL="none")).said(PUPPY, *chatter(5))
    ann = await person(**model.env, WHILOM_EMBEDDING_MODEL="served-embedder")
    model.stop()

    assert await ann.best("carpet") == PUPPY


async def test_the_multilingual_model_finds_korean_by_an_english_query(person, patient):
    ann = await person(WHILOM_EMBEDDING_MODEL=MULTILINGUAL)
    await ann.said("우리 강아지가 아파서 병원에 갔어요", "오늘 날씨가 좋네요", "새 노트북을 샀어요")

    assert texts(await ann.recall("my dog is sick", matches_only=True)) == ["우리 강아지가 아파서 병원에 갔어요"]


async def test_the_reranker_puts_the_answer_before_what_only_shares_its_words(person, patient):
    answer, asked = "My son turned seven", "how old is my son?"
    plain = await person(WHILOM_EMBEDDING_MODEL="none")
    await plain.said(answer, "My son swims", "The sofa is red", "It is raining")
    assert await plain.best(asked) != answer

    ann = await person(WHILOM_EMBEDDING_MODEL="none", WHILOM_RERANKER_MODEL=RERANKER)

    assert await ann.best(asked) == answer


async def test_an_unknown_reranker_is_refused_with_the_known_ones(person):
    with pytest.raises(SetupError, match=f"WHILOM_RERANKER_MODEL.*{RERANKER}"):
        await person(WHILOM_RERANKER_MODEL="gpt")
