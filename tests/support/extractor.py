"""The scripted model's reading of Graphiti's prompts: a few sentence patterns, applied to the prompt itself."""

import ast
import json
import re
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
    (r"I fly to (?P<object>\w+) tomorrow", "ATTENDS", "{subject} flies to {object} on {tomorrow}"),
    (r"[Yy]ou live in (?P<object>\w+)", "LIVES_IN", "User lives in {object}"),
    (r"(?P<object>\w+?)(?:으로|로) 이사", "LIVES_IN", "{subject} lives in {object}"),
    (r"(?P<object>\w+)에 살아요", "LIVES_IN", "{subject} lives in {object}"),
]
EXCLUSIVE = re.compile(r"(\w+) (?:no longer )?(lives in|works at) (.+?)(?: since \d{4})?$")


def section(prompt, name):
    found = re.findall(rf"^<{name}>\n(.*?)\n</{name}>", prompt, re.DOTALL | re.MULTILINE)
    return found[0] if found else ""


def answer(shape, prompt, schema):
    if shape == "CombinedExtraction":
        edges = facts_in(section(prompt, "CURRENT MESSAGES"), prompt)
        return {"extracted_entities": entities_of(edges, prompt), "edges": edges}
    if shape == "ExtractedEntities":
        said = section(prompt, "CURRENT MESSAGE") or section(prompt, "TEXT")
        return {"extracted_entities": entities_of(facts_in(said, prompt), prompt, said.partition(":")[0])}
    if shape == "ExtractedEdges":
        time = datetime.fromisoformat(section(prompt, "REFERENCE_TIME").partition("  #")[0]).isoformat()
        return {"edges": [e | dates(e["fact"], time) for e in facts_in(section(prompt, "CURRENT_MESSAGE"), prompt)]}
    if shape == "BatchEdgeTimestamps":
        return {"timestamps": [dates(f["fact"], f["reference_time"]) for f in json.loads(section(prompt, "FACTS"))]}
    if shape == "EdgeTimestamps":
        return dates(section(prompt, "FACT"), section(prompt, "REFERENCE TIME"))
    if shape == "NodeResolutions":
        known = {e["name"].lower(): e["candidate_id"] for e in json.loads(section(prompt, "EXISTING ENTITIES"))}
        return {
            "entity_resolutions": [
                {"id": e["id"], "name": e["name"], "duplicate_candidate_id": known.get(e["name"].lower(), -1)}
                for e in json.loads(section(prompt, "ENTITIES"))
            ]
        }
    if shape == "EdgeDuplicate":
        new = section(prompt, "NEW FACT")
        same_pair = ast.literal_eval(section(prompt, "EXISTING FACTS"))
        others = ast.literal_eval(section(prompt, "FACT INVALIDATION CANDIDATES"))
        return {
            "duplicate_facts": [old["idx"] for old in same_pair if old["fact"] == new],
            "contradicted_facts": [old["idx"] for old in same_pair + others if contradicts(new, old["fact"])],
        }
    if shape == "SummarizedEntities":
        return {"summaries": []}
    # An operator's own type: a field's value is the word that follows the field's name.
    return {name: (re.findall(rf"\b{name} is (\w+)", prompt) or [None])[0] for name in schema["properties"]}


def facts_in(said, prompt):
    today = re.search(r"it is \w+ (\d{4}-\d\d-\d\d)", prompt)
    tomorrow = today and (datetime.fromisoformat(today[1]) + timedelta(days=1)).date()
    last_heard = section(prompt, "PREVIOUS MESSAGES")
    edges, episode, speaker = [], 0, "User"
    for line in said.splitlines():
        if header := re.match(r"\[(?:Episode (\d+)|CONTEXT EPISODE)\]", line):
            episode = header[1] and int(header[1])
            continue
        if spoken := re.match(r"([^:]{1,40}): (.*)", line):
            speaker, line = spoken.groups()
        if "where do you live?" in last_heard.lower() and re.fullmatch(r"[A-Z]\w+", line):
            line = f"I live in {line}"
        last_heard = line
        for pattern, relation, wording in PATTERNS if episode is not None else []:
            for match in re.finditer(pattern, line):
                parts = {"subject": speaker, "tomorrow": tomorrow} | match.groupdict()
                edges.append(
                    {
                        "source_entity_name": parts["subject"],
                        "target_entity_name": parts["object"],
                        "relation_type": relation,
                        "fact": wording.format_map(parts) + (f" since {parts['year']}" if parts.get("year") else ""),
                        "episode_indices": [episode],
                    }
                )
    return edges


def entities_of(edges, prompt, *more):
    types = {t["entity_type_name"]: t["entity_type_id"] for t in ast.literal_eval(section(prompt, "ENTITY TYPES"))}
    found = dict.fromkeys(more, 0)
    for edge in edges:
        found.setdefault(edge["source_entity_name"], 0)
        kind = "Place" if edge["relation_type"] == "LIVES_IN" else "Pet" if " dog named " in edge["fact"] else ""
        found[edge["target_entity_name"]] = types.get(kind, 0)
    return [{"name": name, "entity_type_id": type_id} for name, type_id in found.items()]


def dates(fact, reference_time):
    year = re.search(r" since (\d{4})$", fact)
    return {"valid_at": f"{year[1]}-01-01T00:00:00Z" if year else reference_time, "invalid_at": None}


def contradicts(new, old):
    a, b = EXCLUSIVE.match(new), EXCLUSIVE.match(old)
    if not (a and b) or a.groups()[:2] != b.groups()[:2] or "no longer" in old:
        return False
    return (a[3] == b[3]) == ("no longer" in new)
