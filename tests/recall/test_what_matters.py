"""What an assistant needs although the question does not name it, and the right part of a long message."""

import pytest

from core.memory.recall import cues
from core.memory.recall.traits import Need, Trait, find_needs, find_traits
from tests.recall.person import chatter, texts


def report(number, middle=""):
    return ". ".join([*chatter(8, number), middle or "Nothing else happened", *chatter(8, 100 + number)]) + "."


async def test_a_request_for_advice_finds_the_preference_that_it_does_not_name(ann):
    preference = "I can't stand crowded places"
    await ann.said(preference, "Rome was founded on seven hills", "The trip to the dump took ages", *chatter(20))
    await ann.said("Tourists visit the sights in summer", "A city map hangs in the hall")

    assert preference in texts(await ann.recall("Which places should I visit on a city trip?", budget=120))


async def test_a_standing_instruction_comes_before_other_talk_of_its_topic(either):
    rule = "Always show prices in euros"
    await either.said(rule, "Shops show prices", "They show prices in pounds", *chatter(10))

    assert await either.best("what are the prices like?") == rule


async def test_a_question_about_the_present_finds_the_latest_value_first(either):
    for day, amount in [(20, 700), (3, 900), (11, 800)]:
        await either.talked(("Bob", f"The Maple budget is {amount} euros"), at=f"2022-03-{day:02}T09:00Z")
    await either.talked(("Bob", "The current Maple budget is 950 euros"), at="2022-03-01T09:00Z")
    await either.said("The current in the river is strong", "My current phone is slow", *chatter(10))

    found = texts(await either.recall("what is the Maple budget now?"))

    assert found[0] == "The Maple budget is 700 euros"


async def test_a_question_about_a_discussion_finds_the_turns_that_do_not_name_its_topic(either):
    opinions = [("Bob", f"Option {letter} seems too risky") for letter in "ABCDEFGH"]
    await either.talked(
        *chatter(120), ("Bob", "Next is pricing"), *opinions, ("Cy", "That settles pricing"), *chatter(120, 1)
    )

    assert {text for _, text in opinions} <= set(texts(await either.recall("summarize the pricing talk", budget=900)))


async def test_each_part_of_a_question_gets_an_answer_however_much_was_said_about_the_others(either):
    await either.said(
        "The contract runs for a year", *(f"The Maple launch date and budget, take {n}" for n in range(40))
    )

    found = texts(await either.recall("What are the Maple launch date, budget and contract?", budget=700))

    assert "The contract runs for a year" in found


async def test_many_long_messages_each_give_the_part_that_matches(either):
    details = [f"The invoice from {firm} is overdue" for firm in ("Acme", "Birch", "Cobalt", "Dune", "Elm", "Fjord")]
    await either.said(*(report(number, detail) for number, detail in enumerate(details)), *map(report, range(6, 10)))

    shown = texts(await either.recall("which invoices are overdue?", budget=2400))

    assert all(any(detail in text for text in shown) for detail in details)
    assert sum(map(len, shown)) <= 2400


async def test_long_messages_stay_whole_if_there_is_room_or_the_person_searches(ann):
    reports = [report(1, "The invoice from Acme is overdue"), report(2, "The invoice from Birch is overdue")]
    await ann.said(*reports)
    assert set(texts(await ann.recall("overdue invoice"))) == set(reports)

    await ann.said(*map(report, range(3, 9)))
    assert set(texts(await ann.recall("overdue invoice", matches_only=True))) >= set(reports)


@pytest.mark.parametrize(
    ("text", "traits"),
    [
        ("I really don’t like jazz", Trait.ABOUT_SELF | Trait.PREFERENCE),
        ("Do I like jazz?", 0),
        ("We just bought 2 tents", Trait.EVENT | Trait.NUMBER),
        ("From now on, use tabs", Trait.RULE),
        ("Thanks. Never suggest pork", Trait.RULE),
        ("Never mind", 0),
        ("Always good to see you", 0),
        ("저는 재즈를 싫어해요", Trait.ABOUT_SELF | Trait.PREFERENCE),
    ],
)
def test_a_passage_is_told_apart_by_what_it_states(text, traits):
    assert find_traits(text) == traits


@pytest.mark.parametrize(
    ("query", "needs"),
    [
        ("Any ideas for dinner?", Need.HELP),
        ("How much is the rent now?", Need.NUMBER | Need.LATEST),
        ("What did we decide about pricing?", Need.DISCUSSION),
        ("영화 추천해 줘", Need.HELP),
        ("Where does Bob live?", 0),
    ],
)
def test_a_query_is_told_apart_by_what_it_asks_for(query, needs):
    assert find_needs(query) == needs


def test_a_question_that_gives_a_reason_also_tells_something():
    assert cues.question_ratio("Which tyres fit, given that I drive a 2014 Skoda?") < 0.5
    assert cues.question_ratio("Which tyres fit a Skoda?") == 1


async def test_a_question_about_a_month_alone_puts_that_months_message_first(either):
    await either.talked("We adopted a tortoise", at="2020-03-14T10:00:00+00:00")
    await either.said("What a thing to happen", "It happened again", "The march was loud", *chatter(5))

    assert await either.best("what happened in March 2020?") == "We adopted a tortoise"


async def test_a_typed_search_also_lists_what_later_became_of_its_best_match(ann):
    await ann.said("I'm a developer at Initech", *chatter(5), "Left Initech, and Hooli is next")

    assert "Left Initech, and Hooli is next" in texts(await ann.recall("job", typed=True, matches_only=True))


async def test_asking_for_ones_questions_of_a_month_puts_them_before_its_statements(ann):
    await ann.talked("We adopted a tortoise", "Which tyres fit a Skoda?", at="2020-03-14T10:00:00+00:00")

    assert "Which tyres fit a Skoda?" in texts(await ann.recall("what did I ask in March 2020?", budget=30))
