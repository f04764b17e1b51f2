import pytest

from tests.recall.person import chatter, texts


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("I was running along the river", "runs"),
        ("We bought a piano", "what did we buy?"),
        ("The café was shut", "CAFE"),
        ("지난달에 부산으로 이사했어요", "부산"),
        ("고양이 나비를 키워요", "내 고양이 이름이 뭐야?"),
        ("来月東京に引っ越します", "東京"),
        ("我最喜欢的水果是芒果", "我喜欢什么水果？"),
        ("Will is my oldest friend", "Will"),
        ("_", "_"),
    ],
)
async def test_words_are_found_in_any_form_and_script(person, stored, asked):
    ann = await person(WHILOM_EMBEDDING_MODEL="none")
    await ann.said(stored, "오늘 날씨가 좋네요", "今日は雨です", *chatter(10))

    assert texts(await ann.recall(asked, matches_only=True)) == [stored]


async def test_a_message_that_shares_no_word_is_found_by_its_meaning(ann):
    await ann.said("My puppy chewed the carpet", *chatter(30))

    assert await ann.best("trouble with a dog", matches_only=True) == "My puppy chewed the carpet"


async def test_an_answer_is_found_through_the_question_before_it(either):
    await either.talked(*chatter(5), ("Bob", "Where did you spend your honeymoon?"), "Lisbon, mostly", *chatter(5, 1))
    await either.said(*chatter(30, 2))

    assert "Lisbon, mostly" in texts(await either.recall("honeymoon"))[:2]


async def test_the_days_conversation_decides_between_equal_messages(either):
    await either.talked("The wedding is coming closer", *chatter(6), "The budget is 900", at="2026-01-05T09:00Z")
    await either.talked("The kitchen is a ruin", *chatter(6), "The budget is 400", at="2026-02-05T09:00Z")

    found = texts(await either.recall("wedding budget"))

    assert found.index("The budget is 900") < found.index("The budget is 400")


async def test_a_named_speakers_words_come_first(either):
    for speaker, text in [("Bob Lee", "I play the cello"), ("Cara", "I play the drums"), ("Ann", "I play the flute")]:
        await either.talked((speaker, text), ("Ann", "Bob, hello!"))

    assert await either.best("what does Bob play?") == "I play the cello"
    assert await either.best("what does cara play?") == "I play the drums"
    assert await either.best("what do I play?") == "I play the flute"
    assert texts(await either.recall("what did Cara say?", matches_only=True)) == ["I play the drums"]


@pytest.mark.parametrize(
    ("asked", "dish"),
    [
        ("what did I cook last week?", "curry"),
        ("what did I cook in March?", "risotto"),
        ("what did I cook in March 2025?", "goulash"),
        ("지난주에 뭐 했지?", "curry"),
        ("작년 3월에 뭐 했지?", "goulash"),
        ("what happened yesterday?", "ramen"),
    ],
)
async def test_a_date_in_the_query_picks_what_was_said_then(ann, asked, dish):
    days = {"goulash": "2025-03-09", "risotto": "2026-03-20", "curry": "2026-06-10", "ramen": "2026-06-16"}
    for cooked, day in days.items():
        await ann.talked(f"I cooked {cooked}", at=f"{day}T12:00Z")

    assert await ann.best(asked, matches_only=True) == f"I cooked {dish}"


async def test_yesterday_is_reckoned_in_the_persons_zone(ann):
    await ann.talked("I cooked soup", at="2026-06-15T20:00Z")
    await ann.talked("I cooked stew", at="2026-06-16T20:00Z")

    assert await ann.best("what did I cook yesterday?", zone="Asia/Seoul") == "I cooked soup"
    assert await ann.best("what did I cook yesterday?", zone="UTC") == "I cooked stew"


async def test_a_date_also_finds_what_was_said_of_it_at_another_time(either):
    await either.talked("The concert is on 20 August", at="2026-02-01T12:00Z")
    await either.said("The concert was loud", *chatter(10))

    assert await either.best("what is planned for 20 August 2026?") == "The concert is on 20 August"


async def test_a_name_leads_on_to_other_messages_before_any_graph_exists(either):
    await either.said("my dog is Rex", *chatter(60), "Rex can't eat chicken", *chatter(60, 1))

    assert "Rex can't eat chicken" in texts(await either.recall("what should my dog avoid?"))[:3]


async def test_a_follow_up_searches_with_the_turns_before_it(either):
    await either.said("Mina's birthday is 3 May", "Jo's birthday is 9 July", *chatter(10))

    for name in ("Mina", "Jo"):
        before = [f"tell me about my sister {name}", "She lives by the sea."]
        assert (await either.best("and her birthday?", before=before)).startswith(name)


async def test_a_new_topic_is_not_drawn_back_to_the_turns_before_it(either):
    await either.said("Mina's birthday is 3 May", "The wifi network is quince", *chatter(10))

    assert await either.best("wifi network?", before=["when is Mina's birthday?"]) == "The wifi network is quince"


async def test_the_bots_earlier_answer_is_found_and_marked_as_its_own(either):
    await either.talked("I need a book for the flight", ("assistant", "Try Piranesi by Susanna Clarke."))
    await either.said("I lost a library book", *chatter(20))

    best = (await either.recall("which book did you suggest?", matches_only=True))[0]

    assert (best.kind, best.text) == ("reply", "Try Piranesi by Susanna Clarke.")


async def test_past_questions_and_their_answers_do_not_crowd_out_the_statement(either):
    await either.said("The boiler code is 4711, on a sticker in the cellar", *chatter(20))
    for number in range(12):
        await either.talked(f"what is the boiler code{'?' * number}", ("assistant", "I do not know the boiler code."))

    assert (await either.best("what is the boiler code?", budget=200)).startswith("The boiler code is 4711")
    assert "what is the boiler code?" in texts(await either.recall("did I ask for the boiler code?", budget=400))


async def test_a_statement_that_ends_in_a_question_is_no_mere_question(either):
    await either.said("My car is a Skoda, so which tyres fit?", "what is my car?", *chatter(10))

    assert await either.best("what is my car?") == "My car is a Skoda, so which tyres fit?"


@pytest.mark.parametrize("asked", ["quantum chromodynamics", "passport number and expiry", "여권 번호", "last week"])
async def test_no_good_match_gives_nothing(either, asked):
    await either.said("I like green tea", "My lucky number is nine", "오늘 날씨가 좋네요", *chatter(20))

    assert await either.recall(asked, matches_only=True) == []


async def test_recall_in_chat_says_when_nothing_matches(bot):
    await bot.say("I like green tea")

    assert await bot.say("/recall passport") == "I couldn't find any matching memories. Try different words."
    assert "green tea" in await bot.say("/recall tea")


async def test_a_word_of_a_speakers_nickname_is_still_a_word(either):
    await either.talked(("Coffee Lover", "The best shop for nails is Hardy's"))
    await either.said("The best coffee shop is Bean There")

    assert await either.best("best coffee shop") == "The best coffee shop is Bean There"


async def test_any_query_and_any_budget_give_an_answer_within_the_budget(ann):
    await ann.said("I'm vegan", "On 0001-01-01 or 9999-12-31, 999 years ago", "?", "word " * 900)
    odd = [
        "",
        " ",
        "?",
        "\x01",
        "🙂",
        "0001-01-01",
        "9999-12-31",
        "999 years ago",
        "LAſT WEEK",
        "٣ days ago",
        "a " * 9000,
    ]

    for asked in odd:
        for budget in (1, 50, 10**9):
            assert 0 < sum(map(len, texts(await ann.recall(asked, budget, before=odd[-3:])))) <= budget
