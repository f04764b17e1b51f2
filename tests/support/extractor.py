"""The scripted model's reading of an extraction prompt: a few sentence patterns, applied to the prompt itself."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

THING = r"(?P<object>[^.,!?\n]+?)"
END = r"(?: (?:in|since) (?P<year>\d{4}))?(?: now| today| again)?\s*(?:[.,!\n]| and |$)"

# (what is said, relation, the fact's wording). Without a `subject` group, the subject is the speaker.
PATTERNS = [
    (rf"I no longer live in {THING}{END}", "LEFT", "{subject} no longer lives in {object}"),
    (rf"I (?:still )?live in {THING}{END}", "LIVES_IN", "{subject} lives in {object}"),
    (rf"I (?:have )?moved (?:back )?to {THING}{END}", "LIVES_IN", "{subject} lives in {object}"),
    (rf"(?:I (?:work|have worked) (?:at|in)|[Mm]y job is in) {THING}{END}", "WORKS_AT", "{subject} works at {object}"),
    (rf"I'm an? {THING}{END}", "IS_A", "{subject} is a {object}"),
    (r"(?:I'm|[Cc]all me|[Mm]y name is) (?P<object>[A-Z]\w+)", "IS_CALLED", "{subject} is called {object}"),
    (rf"I (?:like|love) {THING}{END}", "PREFERS", "{subject} likes {object}"),
    (rf"I (?:have|bought) an? {THING}{END}", "HAS", "{subject} has a {object}"),
    (
        r"[Mm]y (?!name )(?P<role>\w+) is (?:named |called )?(?P<object>[A-Z]\w+)",
        "KNOWS",
        "{subject} has a {role} named {object}",
    ),
    (rf"(?P<subject>[A-Z]\w+) can't eat {THING}{END}", "AVOIDS", "{subject} cannot eat {object}"),
    (rf"(?P<subject>[A-Z]\w+) (?:lives in|moved to) {THING}{END}", "LIVES_IN", "{subject} lives in {object}"),
    (rf"(?P<subject>[A-Z]\w+) (?:likes|loves) {THING}{END}", "PREFERS", "{subject} likes {object}"),
    (rf"(?P<subject>[A-Z]\w+) is a {THING}{END}", "IS_A", "{subject} is a {object}"),
    (rf"[Ww]e (?:chose|switch to) {THING} as (?:the |our )(?P<subject>\w+)", "DECIDED", "The {subject} is {object}"),
    (r"I fly to (?P<object>\w+) tomorrow", "ATTENDS", "{subject} flies to {object} on {tomorrow}"),
    (r"[Yy]ou live in (?P<object>\w+)", "LIVES_IN", "User lives in {object}"),
    (r"(?P<object>\w+?)(?:으로|로) 이사", "LIVES_IN", "{subject} lives in {object}"),
    (r"(?P<object>\w+)에 살아요", "LIVES_IN", "{subject} lives in {object}"),
]
EXCLUSIVE = re.compile(r"(\w+) (?:no longer )?(lives in|works at) (.+?)(?: since \d{4})?$")
DECISION = re.compile(r"The (\w+) is (.+)")
CORE_RELATIONS = ("IS_CALLED", "LIVES_IN", "WORKS_AT", "IS_A")
INSTRUCTION = re.compile(r"\b[Aa]lways (?P<what>[^.,!?\n]+)")
END_OF_INSTRUCTION = re.compile(r"\b[Ss]top (?P<what>[^.,!?\n]+)")
TURN = re.compile(r'(?:(\d+)\. \w+ (\S+ \S+)|-) (\w+|".*?")(?: \(.*?\))?: (".*")')
FACT = re.compile(r'([fn]\d+)(?: (\d{4}-\d\d-\d\d))?(?: [a-z]+)? (".*")')


@dataclass
class Turn:
    number: int | None
    """None for a turn that is only context."""
    time: datetime | None
    speaker: str
    text: str


def turns_in(prompt):
    found = filter(None, map(TURN.fullmatch, prompt.rpartition("Messages:\n")[2].split("\n")))
    return [
        Turn(number and int(number), time and datetime.fromisoformat(time), speaker.strip('"'), json.loads(text))
        for number, time, speaker, text in (match.groups() for match in found)
    ]


def facts_shown(prompt):
    """Each fact's text by its id, with the day on which it was said if that is after the messages."""
    found = filter(None, map(FACT.fullmatch, prompt.split("\n")))
    return {key: (json.loads(text), day) for key, day, text in (match.groups() for match in found)}


def answer(shape, prompt):
    known, add, end = facts_shown(prompt), [], []
    known = {key: fact for key, fact in known.items() if key[0] == "f"}
    last_heard = ""
    for turn in turns_in(prompt):
        if "where do you live?" in last_heard.lower() and re.fullmatch(r"[A-Z]\w+", turn.text):
            stated = [fact | {"quote": turn.text} for fact in facts_in(f"I live in {turn.text}", turn)]
        else:
            stated = facts_in(turn.text, turn)
        last_heard = turn.text
        if turn.number is None:
            continue
        earlier = known | {fact["id"]: (fact["text"], None) for fact in add}
        ended = {ending["id"] for ending in end}
        for fact in stated:
            add.append(fact | {"id": f"n{len(add) + 1}", "message": turn.number})
            end += [
                {"id": key, "message": turn.number, "quote": fact["quote"], "why": "changed", "by": add[-1]["id"]}
                for key, (text, later) in earlier.items()
                if contradicts(fact["text"], text) and (later or key not in ended)
            ]
        for stop in END_OF_INSTRUCTION.finditer(turn.text):
            last_word = stop["what"].split()[-1]
            end += [
                {"id": key, "message": turn.number, "quote": stop[0], "why": "cancelled"}
                for key, (text, _) in earlier.items()
                if "always" in text and text.endswith(last_word)
            ]
    if shape == "Endings":
        ids = {text: key for key, (text, _) in facts_shown(prompt).items() if key[0] == "n"}
        texts = {fact["id"]: fact["text"] for fact in add}
        return {"end": [each | {"by": ids.get(texts.get(each.get("by")))} for each in end if each["id"] in known]}
    return {"add": add, "end": end, "entities": entities_of(add, prompt)}


def facts_in(said, turn):
    tomorrow = turn.time and (turn.time + timedelta(days=1)).date()
    speaker = "User" if turn.speaker in ("Document", "Record") else turn.speaker
    found = []
    for pattern, relation, wording in PATTERNS:
        for match in re.finditer(pattern, said):
            parts = {"subject": speaker, "tomorrow": tomorrow} | match.groupdict()
            fact = {"quote": match[0], "subject": parts["subject"], "relation": relation, "object": parts["object"]}
            fact["text"] = wording.format_map(parts) + (f" since {parts['year']}" if parts.get("year") else "")
            fact |= {"since": parts.get("year"), "core": relation in CORE_RELATIONS and parts["subject"] == "User"}
            found.append(fact | ({"kind": "plan", "until": str(tomorrow)} if relation == "ATTENDS" else {}))
    for match in INSTRUCTION.finditer(said):
        fact = {"quote": match[0], "subject": speaker, "relation": "PREFERS", "object": match["what"]}
        found.append(fact | {"text": f"{speaker} wants the assistant to always {match['what']}", "kind": "instruction"})
    return [fact | {"fields": fields_in(said)} for fact in found]


def fields_in(said):
    """For an operator's own type: a field's value is the word that follows the field's name."""
    return dict(re.findall(r"\b(\w+) is (\w+)", said))


def entities_of(added, prompt):
    entities = []
    for fact in added:
        kind = {"LIVES_IN": "Place", "KNOWS": "Person", "WORKS_AT": "Organisation"}.get(fact["relation"])
        kind = "Pet" if " dog named " in fact["text"] and "\nPet: " in prompt else kind
        entities.append({"name": fact["object"], "type": kind, "fields": fact["fields"]})
    return entities


def contradicts(new, old):
    if (a := DECISION.match(new)) and (b := DECISION.match(old)):
        return a[1] == b[1] and a[2] != b[2]
    a, b = EXCLUSIVE.match(new), EXCLUSIVE.match(old)
    if not (a and b) or a.groups()[:2] != b.groups()[:2] or "no longer" in old:
        return False
    return (a[3] == b[3]) == ("no longer" in new)
