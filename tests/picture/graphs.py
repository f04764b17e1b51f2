"""Graphs of any size, put into a bot as an export."""

import random

from tests.exports.helpers import import_as_operator, with_new_checks

SMALL = [
    ("User", "LIVES_IN", "Seoul:Place", "ended"),
    ("User", "LIVES_IN", "Busan:Place"),
    ("User", "KNOWS", "Mina:Person"),
    ("Mina:Person", "AVOIDS", "peanuts:Preference"),
    ("User", "WORKS_AT", "Acme:Organisation"),
]
KOREAN = [
    ("User", "LIVES_IN", "서울:Place", "ended"),
    ("User", "LIVES_IN", "부산 해운대구:Place"),
    ("User", "KNOWS", "김민아:Person"),
    ("김민아:Person", "AVOIDS", "땅콩:Preference"),
    ("김민아:Person", "WORKS_AT", "한빛초등학교:Organisation"),
    ("User", "WORKS_AT", "새벽소프트:Organisation"),
    ("User", "PREFERS", "따뜻한 녹차 🍵:Preference"),
    ("박준호:Person", "ATTENDS", "2026년 봄 제주도 가족 여행과 한라산 등반 계획:Event"),
    ("이서연:Person", "KNOWS", "User"),
]
_KINDS = {
    "KNOWS": ("Person", "Mina Tom Zoë Ravi Jun Olga Łukasz Amara", "Kim Lee Novak Okafor Silva Berg Haddad"),
    "LIVES_IN": ("Place", "North Old Upper East", "Lisbon Busan Leeds Osaka Quito"),
    "WORKS_AT": ("Organisation", "Acme Initech Globex Hooli", "Labs Bank Studio"),
    "WORKS_ON": ("Project", "billing search garden thesis website", "rewrite plan launch audit migration"),
    "PREFERS": ("Preference", "green black iced spicy quiet early cold", "tea coffee noodles walks jazz films swims"),
    "AVOIDS": ("Preference", "raw loud late crowded", "fish bars meetings trains"),
    "ATTENDS": ("Event", "spring summer autumn winter", "wedding conference marathon concert retreat"),
    "OWNS": ("", "red old folding electric", "bicycle piano camera kayak"),
    "VISITED": ("Place", "Lake Mount Cape Port", "Alba Verde Rose Grey Hope"),
}


def large(count):
    chance = random.Random(5)

    def entity(relation):
        type, *words = _KINDS[relation]
        return f"{' '.join(chance.choice(each.split()) for each in words)}:{type}"

    facts = {}
    while len(facts) < count:
        relation = chance.choice(list(_KINDS))
        subject = "User" if chance.random() < 0.6 else entity("KNOWS")
        facts[subject, relation, entity(relation)] = ("ended",) * (chance.random() < 0.15)
    return [(*fact, *ended) for fact, ended in facts.items()]


async def teach(bot, facts, who="ann", said_as=None):
    """Said in the test workspace's general channel. `said_as` has the words by which facts call some entities."""
    names = list(dict.fromkeys(end for fact in facts for end in (fact[0], fact[2])))
    lines = [{"whilom_export": 1}, {"type": "account", "id": 1, "key": f"test:{who}", "name": who.title()}]
    lines.append({"type": "audience", "id": 1, "room": "test:acme:general", "space": "test:acme", "kind": "open"})
    for number, written in enumerate(names, 1):
        name, _, type = written.partition(":")
        entity = {"type": "entity", "id": number, "account": 1, "name": name, "is_person": name == "User"}
        lines.append(entity | {"labels": ["Entity", *filter(None, [type])]})
    for number, (subject, relation, object, *ended) in enumerate(facts, 1):
        one, other = ((said_as or {}).get(end, end.partition(":")[0]) for end in (subject, object))
        text, time = (
            f"{one} {relation.replace('_', ' ').lower()} {other}",
            f"2024-01-01T{number // 60:02}:{number % 60:02}:00Z",
        )
        said = {"type": "message", "id": number, "key": f"{number:032}", "account": 1, "kind": "said", "text": text}
        lines.append(said | {"time": time, "zone": "UTC", "audience": 1, "conversation": "c", "learned": True})
        fact = {"type": "fact", "id": number, "text": text, "relation": relation, "valid_at": time, "learned_at": time}
        fact |= {"subject": names.index(subject) + 1, "object": names.index(object) + 1}
        lines.append(
            fact | {"message": number, "sources": [number], "until": "2025-03-10T00:00:00Z" if ended else None}
        )
    await import_as_operator(bot, with_new_checks([*lines, {"type": "end"}]), who)
