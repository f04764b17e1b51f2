import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.memory.recall import passages, profile_topics
from core.memory.recall.profile_topics import ProfileTopic
from tests.recall.person import chatter, texts

ALWAYS = ["Call me Annie", "Please answer in Korean", "I'm vegetarian", "Keep your answers short"]
DINNERS = [f"The dinner at table {number} was served late" for number in range(60)]


async def test_what_always_matters_is_recalled_whatever_the_query_and_without_a_graph(either):
    await either.said(*ALWAYS, "My sister is vegan", *DINNERS)

    found = texts(await either.recall("suggest a dinner", budget=600))

    assert set(found) - set(DINNERS) == set(ALWAYS)
    assert found[0] in DINNERS
    assert set(texts(await either.recall("dinner", matches_only=True))) <= {*DINNERS, "I'm vegetarian"}


async def test_it_takes_a_small_part_of_the_budget_and_the_newest_comes_first(person):
    ann = await person(WHILOM_EMBEDDING_MODEL="none")
    await ann.said(*(f"I am allergic to pollen {number}" for number in range(30)), "I'm no longer vegan", *DINNERS)

    always = [text for text in texts(await ann.recall("dinner", budget=1000)) if text not in DINNERS]

    assert always[0] == "I'm no longer vegan"
    assert sum(map(len, always)) <= 1000 // 3 + len(DINNERS[-1])


async def test_only_the_sentence_that_always_matters_is_taken_from_a_longer_message(ann):
    await ann.said(f"{'. '.join(chatter(4))}. I am allergic to peanuts. {'. '.join(chatter(4, 1))}.", *DINNERS)

    assert "…I am allergic to peanuts.…" in texts(await ann.recall("table served late", budget=400))


@pytest.mark.parametrize(
    ("text", "topics"),
    [
        ("I'm Sam", ProfileTopic.NAME),
        ("hi, my name is Sam and I’m a strict vegan", ProfileTopic.NAME | ProfileTopic.DIET),
        ("I'm vegan, what can I cook?", ProfileTopic.DIET),
        ("I have a nut allergy", ProfileTopic.DIET),
        ("I don't eat pork", ProfileTopic.DIET),
        ("I prefer short answers", ProfileTopic.STYLE),
        ("I only speak Spanish", ProfileTopic.LANGUAGE),
        ("저는 채식주의자예요", ProfileTopic.DIET),
        ("한국어로 대답해 줘", ProfileTopic.LANGUAGE),
        ("Am I vegetarian?", 0),
        ("My sister is vegetarian", 0),
        ("동생은 땅콩 알레르기가 있어요", 0),
        ("I made a vegan cake", 0),
        ("call me tomorrow", 0),
        ("I'm tired", 0),
    ],
)
def test_only_what_people_say_of_themselves_always_matters(text, topics):
    assert profile_topics.of_text(text) == topics


@pytest.mark.parametrize("budget", [60, 300, 4000])
async def test_a_message_longer_than_the_budget_is_excerpted_where_it_matches(either, budget):
    await either.said(". ".join([*chatter(70), "The spare key is under the gnome", *chatter(70, 1)]), "I lost a key")

    found = await either.recall("where is the spare key?", budget=budget)

    assert any("spare key is under the gnome" in text and text.startswith("…") for text in texts(found))
    assert sum(map(len, texts(found))) <= budget
    assert len({memory.id for memory in found}) == len(found)


async def test_the_middle_of_a_long_message_is_found_by_meaning_after_a_restart(person):
    middle = "My puppy chewed the carpet. The little beagle barks all night and the vet says he is teething. " * 6
    await (await person()).said(". ".join([*chatter(90), middle, *chatter(90, 1)]), *chatter(30, 2))

    assert "puppy" in await (await person()).best("trouble with a dog", matches_only=True)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "끝。", "x" * 250, "?!", " " * 90]), max_size=80).map("".join))
def test_passages_cover_a_text_exactly_and_none_is_too_long(text):
    parts = passages.split_passages(text)

    assert "".join(parts) == text
    assert max(map(len, parts)) <= passages.MAX_PASSAGE_CHARS
