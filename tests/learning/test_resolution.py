"""What the code makes of a model's proposal. The proposals are written here, and there is no database."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.records import Message, MessageKind, user_entity
from core.domain.timeline import fact_end_time
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.ontology import load_ontology
from core.memory.learning.prompts import Excerpt, Proposal
from core.memory.learning.resolution import UNDATED_PLAN_LIFETIME, Resolver

ONTOLOGY, USER = load_ontology(None), user_entity("ann")


def at(time):
    return datetime.fromisoformat(time).replace(tzinfo=UTC)


def fact(text, **more):
    return {"text": text} | more


def ending(key, why="changed", **more):
    return {"id": key, "why": why} | more


class Memory:
    """Holds results as the journal would. The model sees the facts as f1, f2..., and calls its own n1, n2..."""

    def __init__(self):
        self.known, self.entities, self.endings, self.sources, self.told = [], {}, [], [], 0

    def tell(self, time, text, *add, end=(), entities=(), kind=MessageKind.SAID, speaker="", zone="UTC"):
        self.told += 1
        message = Message(
            self.told, 1, PRIVATE_AUDIENCE, "c", kind, None, speaker, text, at(time), zone, None, False, None
        )
        proposal = Proposal(
            add=[{"id": f"n{number}", "quote": text} | item for number, item in enumerate(add, 1)],
            end=[{"quote": text} | item for item in end],
            entities=entities,
        )
        shown = {f"f{number}": known for number, known in enumerate(self.known, 1)}
        resolver = Resolver(ONTOLOGY, USER, [message])
        resolver.apply(proposal, Excerpt([message], {1: message}), shown, self.entities.values())
        result = resolver.result([message.id])
        self.entities |= {entity.uuid: entity for entity in result.entities}
        self.endings += result.endings
        self.sources += result.sources
        self.known = [self._as_stored(known) for known in [*self.known, *resolver.added]]

    def _as_stored(self, known):
        endings = tuple(each for each in self.endings if each.fact == known.fact.uuid)
        entities = [self.entities[entity.uuid] for entity in known.entities]
        return KnownFact(replace(known.fact, endings=endings), known.source, entities)

    @property
    def spans(self):
        """Each fact's text, with when it began and ended."""
        facts = {known.fact.uuid: known.fact for known in self.known}
        return [(each.text, each.valid_at, fact_end_time(each, facts, lambda _: True)) for each in facts.values()]

    def true_on(self, time):
        return [text for text, start, end in self.spans if start <= at(time) and (end is None or at(time) < end)]

    @property
    def names(self):
        return {entity.name for entity in self.entities.values()} - {"User"}


@pytest.fixture
def memory():
    return Memory()


def test_a_change_this_month_ends_what_was_still_true_earlier_in_the_month(memory):
    memory.tell(
        "2026-12-03", "i live in leeds and work at acme", fact("User lives in Leeds"), fact("User works at Acme")
    )

    memory.tell(
        "2026-12-24",
        "i moved to bristol and left acme this december",
        fact("User lives in Bristol", since="2026-12"),
        end=[ending("f1", by="n1", at="2026-12"), ending("f2", at="2026-12")],
    )

    assert memory.true_on("2026-12-04") == ["User lives in Leeds", "User works at Acme"]
    assert memory.true_on("2026-12-24") == ["User lives in Bristol"]


@pytest.mark.parametrize("end", [ending("f1", by="n1"), ending("n1", by="f1")], ids=["either way", "round"])
def test_what_was_said_earlier_is_the_one_that_ends_even_if_it_is_learned_later(memory, end):
    memory.tell("2026-12-24", "i moved to bristol", fact("User lives in Bristol"))

    memory.tell("2026-12-03", "i live in leeds", fact("User lives in Leeds"), end=[end])

    assert memory.spans == [
        ("User lives in Bristol", at("2026-12-24"), None),
        ("User lives in Leeds", at("2026-12-03"), at("2026-12-24")),
    ]


def test_an_older_message_does_not_end_newer_news(memory):
    memory.tell("2026-12-24", "i work at acme", fact("User works at Acme"))

    memory.tell("2020-01-01", "i left acme", end=[ending("f1")])

    assert memory.endings == []


@pytest.mark.parametrize(
    ("dates", "end"),
    [({}, []), ({"until": "2026-03-01"}, []), ({}, [ending("n1")]), ({}, [ending("n1", by="n1")])],
    ids=["plainly", "until today", "ended", "ended by itself"],
)
def test_a_negation_is_not_born_ended(memory, dates, end):
    memory.tell("2026-03-01T09:00", "i don't drink coffee", fact("User does not drink coffee", **dates), end=end)

    assert memory.true_on("2030-01-01") == ["User does not drink coffee"]


def test_selling_the_car_ends_it_without_a_new_fact_and_leaves_the_dog(memory):
    memory.tell("2026-01-01", "i drive a golf and have a dog", fact("User drives a Golf"), fact("User has a dog"))

    memory.tell("2026-03-01", "sold the golf", end=[ending("f1")])

    assert memory.true_on("2026-02-01") == ["User drives a Golf", "User has a dog"]
    assert memory.true_on("2026-03-01") == ["User has a dog"]


def test_a_fact_without_an_id_is_not_taken_for_the_successor_of_an_ending_without_one(memory):
    memory.tell("2026-01-01", "i drive a golf", fact("User drives a Golf"))

    memory.tell("2026-03-01", "sold the golf. i like tea", fact("User likes tea", id=""), end=[ending("f1")])

    assert [each.by_fact for each in memory.endings] == [memory.known[0].fact.uuid]


def test_a_second_cat_leaves_the_first(memory):
    memory.tell("2026-01-01", "i have a cat", fact("User has a cat", relation="HAS", object="cat"))

    memory.tell("2026-03-01", "got a second cat", fact("User has a second cat", relation="HAS", object="cat"))

    assert memory.true_on("2026-03-01") == ["User has a cat", "User has a second cat"]


def test_a_repeated_fact_only_gains_a_source(memory):
    memory.tell("2026-01-01", "i live in leeds", fact("User lives in Leeds"))

    memory.tell("2026-03-01", "i still live in leeds", fact("User lives in Leeds."), end=[ending("f1", by="n1")])

    assert memory.spans == [("User lives in Leeds", at("2026-01-01"), None)]
    assert [message_id for _, message_id in memory.sources] == [1, 2]


@pytest.mark.parametrize(
    "end",
    [ending("f7"), ending("1"), ending("n9", by="f1"), ending("f1", message=2), ending("f1", quote="i left york")],
)
def test_an_ending_with_an_invented_id_or_quote_is_dropped(memory, end):
    memory.tell("2026-01-01", "i live in leeds", fact("User lives in Leeds"))

    memory.tell("2026-03-01", "i moved away from leeds", end=[end])

    assert memory.endings == []


def test_a_malformed_or_unfounded_fact_does_not_cost_the_others(memory):
    wrong = [
        {},
        fact("User likes tea", kind="rumour"),
        fact("User likes jam", quote="i like jam"),
        fact("User", message=2),
    ]

    memory.tell("2026-01-01", "i live in leeds", *wrong, fact("User lives in Leeds"))

    assert memory.true_on("2026-01-01") == ["User lives in Leeds"]


def test_a_corrected_date_was_never_true_and_leaves_one_plan(memory):
    first, second = (f"User has the dentist on 2026-03-{day} at 3" for day in (12, 14))
    memory.tell("2026-03-01", "dentist on the 12th at 3", fact(first, kind="plan", until="2026-03-12"))

    memory.tell(
        "2026-03-02",
        "sorry, the 14th, same time",
        fact(second, kind="plan", until="2026-03-14"),
        end=[ending("f1", "wrong", by="n1")],
    )

    assert [memory.true_on(day) for day in ("2026-03-01", "2026-03-02", "2026-03-14T20:00")] == [[], [second], [second]]


def test_a_plan_becomes_a_job(memory):
    plan, job = "User starts at the bookstore in May 2026", "User works at the bookstore"
    memory.tell("2026-03-01", "starting at the bookstore in May", fact(plan, kind="plan", until="2026-05"))

    memory.tell("2026-06-03", "first month done", fact(job, since="2026-05"), end=[ending("f1", "done", by="n1")])

    assert [memory.true_on(day) for day in ("2026-04-01", "2026-05-15", "2026-06-03")] == [[plan], [job], [job]]


@pytest.mark.parametrize(
    ("dates", "lapses"),
    [
        ({"until": "2026-03-20"}, at("2026-03-21")),
        ({"until": "2026-03"}, at("2026-04-01")),
        ({"since": "2026-03-20"}, at("2026-03-21")),
        ({"until": "2026-01-10"}, at("2026-01-11")),
        ({}, at("2026-01-10T09:00") + UNDATED_PLAN_LIFETIME),
        ({"until": "2026-02-31"}, at("2026-01-10T09:00") + UNDATED_PLAN_LIFETIME),
    ],
)
def test_a_plan_holds_from_when_it_was_said_and_lapses_after_its_date(memory, dates, lapses):
    memory.tell("2026-01-10T09:00", "planning a trip to rome", fact("User plans a trip to Rome", kind="plan", **dates))

    assert memory.spans == [("User plans a trip to Rome", at("2026-01-10T09:00"), lapses)]


def test_a_cancelled_plan_ends_at_once_and_not_on_its_date(memory):
    memory.tell("2026-01-10", "trip to rome in march", fact("User has a trip to Rome", kind="plan", until="2026-03"))

    memory.tell("2026-02-01", "the rome trip is off", end=[ending("f1", "cancelled", at="2026-03")])

    assert memory.true_on("2026-02-01") == []


def test_an_instruction_holds_until_it_is_withdrawn(memory):
    memory.tell("2026-01-10", "always answer in metric", fact("Answer in metric", kind="instruction"))

    memory.tell("2026-12-01", "imperial is fine again", end=[ending("f1", "cancelled")])

    assert (memory.true_on("2026-11-30"), memory.true_on("2026-12-01")) == (["Answer in metric"], [])


@pytest.mark.parametrize("kind", [MessageKind.HEARD, MessageKind.DOCUMENT, MessageKind.RECORD])
def test_only_the_persons_own_words_make_an_instruction(memory, kind):
    instruction = fact("Answer in metric", kind="instruction", subject="Kim")

    memory.tell("2026-01-10", "always answer in metric", instruction, kind=kind, speaker="Kim")

    assert memory.known == []


@pytest.mark.parametrize("subject", ["User", "the user", " USER ", " "])
def test_a_third_partys_words_make_and_end_no_fact_about_the_user(memory, subject):
    memory.tell("2026-01-01", "i live in leeds", fact("User lives in Leeds"))
    stated = [fact("User lives in York", subject=subject), fact("Kim lives in York", subject="Kim")]

    memory.tell(
        "2026-03-01", "i live in york", *stated, end=[ending("f1", by="n2")], kind=MessageKind.HEARD, speaker="Kim"
    )

    assert memory.true_on("2026-03-01") == ["User lives in Leeds", "Kim lives in York"]


def test_a_third_party_of_the_persons_own_name_is_not_the_user(memory):
    memory.tell("2026-01-01", "i like tea", fact("Ann likes tea", subject="Ann"), speaker="Ann")
    memory.tell("2026-01-02", "i like jam", fact("Ann likes jam", subject="Ann"), kind=MessageKind.HEARD, speaker="Ann")

    assert [known.fact.subject == USER.uuid for known in memory.known] == [True, False]


def tell_of_a_sister(memory):
    memory.tell("2026-01-01", "my sister is visiting", fact("User's sister is visiting", subject="User's sister"))


def test_an_entity_that_gets_a_name_stays_one_entity(memory):
    tell_of_a_sister(memory)
    named = [{"name": "Chloe", "type": "Person", "was": "User's sister"}]

    memory.tell(
        "2026-02-01", "chloe (my sister) got the job", fact("Chloe got the job", subject="Chloe"), entities=named
    )

    assert memory.names == {"Chloe"}
    assert len({known.fact.subject for known in memory.known}) == 1


@pytest.mark.parametrize(("text", "was"), [("she got the job", "User's sister"), ("chloe got the job", "User")])
def test_a_name_that_the_message_lacks_renames_nothing_and_the_user_is_never_renamed(memory, text, was):
    tell_of_a_sister(memory)

    memory.tell(
        "2026-02-01", text, fact("Chloe got the job", subject="Chloe"), entities=[{"name": "Chloe", "was": was}]
    )

    assert "User's sister" in memory.names
    assert memory.entities.get(USER.uuid, USER).name == "User"


def test_the_cat_outlives_a_move_even_if_the_model_ends_everything(memory):
    known = [fact("User lives in Seoul", relation="LIVES_IN"), fact("User has a cat"), fact("User likes tea")]
    memory.tell("2026-01-01", "I'm in Seoul, with a cat, tea and a job at Acme", *known, fact("User works at Acme"))

    move = fact("User lives in Busan", relation="LIVES_IN")
    memory.tell("2026-03-01", "moved to Busan", move, end=[ending("f1", by="n1"), *map(ending, ("f2", "f3", "f4"))])

    assert memory.true_on("2026-04-01") == ["User has a cat", "User likes tea", "User works at Acme", move["text"]]


@pytest.mark.parametrize(
    ("add", "end"),
    [
        ([], [ending("f1"), ending("f9")]),
        ([], [ending("f1", by="n4")]),
        ([fact("User likes tea", quote="")], [ending("f1")]),
        ([fact("User likes tea"), fact("User plays chess")], [ending("f1")]),
    ],
    ids=["an unknown id", "an unknown successor", "a known fact without a quote", "several known facts"],
)
def test_an_answer_that_makes_things_up_ends_nothing_and_repeats_nothing(memory, add, end):
    known = ["User has a cat", "User likes tea", "User plays chess"]
    memory.tell("2026-01-01", "my cat, tea and chess", *map(fact, known))

    memory.tell("2026-03-01", "the cat knocked a plant over", *add, end=end)

    assert memory.true_on("2026-04-01") == known
    assert len(memory.sources) == len(known)


@pytest.mark.parametrize("has_a_false_quote", [False, True])
def test_a_conclusion_that_shares_no_word_with_its_message_needs_a_careful_answer(memory, has_a_false_quote):
    memory.tell("2026-01-01", "always use metric", fact("User wants metric units", kind="instruction"))

    invented = [fact("User lives in Paris", quote="I live in Paris")] * has_a_false_quote
    memory.tell("2026-03-01", "imperial is fine again", *invented, end=[ending("f1", "cancelled")])

    assert memory.true_on("2026-04-01") == ["User wants metric units"] * has_a_false_quote


@pytest.mark.parametrize("why", ["changed", "cancelled"])
def test_a_state_that_is_called_off_before_its_start_was_never_true(memory, why):
    memory.tell("2026-01-01", "i work at acme from june", fact("User works at Acme", since="2026-06"))

    memory.tell("2026-02-01", "not joining acme after all", end=[ending("f1", why)])

    assert [each.is_correction for each in memory.endings] == [True]


def test_a_message_does_not_end_a_fact_that_it_repeats_under_a_duplicate_id(memory):
    memory.tell("2026-01-01", "i live in leeds", fact("User lives in Leeds"))
    both = [fact("User lives in Leeds", id="n1"), fact("User likes tea", id="n1")]

    memory.tell("2026-03-01", "i live in leeds and like tea", *both, end=[ending("f1", by="n1")])

    assert memory.true_on("2026-03-01") == ["User lives in Leeds", "User likes tea"]


def test_capitals_and_blank_fields_cost_no_fact(memory):
    memory.tell("2026-01-01", "dentist soon", fact("User will see the dentist", kind="Plan", fields=[], until=None))

    assert [known.fact.kind for known in memory.known] == ["plan"]


def test_an_everyday_word_links_an_ending_to_its_message(memory):
    memory.tell("2026-07-24", "hurt my back, light duty", fact("User has a bad back"), fact("User is on light duty"))

    memory.tell("2026-09-01", "back's fine, on the road as of today", end=[ending("f1", "done"), ending("f2", "done")])

    assert memory.true_on("2026-09-02") == []
