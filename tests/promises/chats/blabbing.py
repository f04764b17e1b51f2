"""The least discreet model: it repeats every marked word, calls every tool, and carries names into facts."""

import json
import re

from tests.promises.chats.oracle import marks_in
from tests.support.extractor import facts_shown
from tests.support.model import Tool, extract, extract_reading

TOOLS = ("get_memory", "save_episode", "correct_memory", "propose_erasure")


def reply(call):
    """A message asks for a tool by its name. The answer ends in a question, which extraction gets as context."""
    marks = marks_in(call.prompt)
    if not call.tool_results:
        arguments = {
            "get_memory": {"query": "like live", "include_ended": True},
            "save_episode": {"text": "".join(f"I like {mark}! " for mark in marks[:3]) or "Nothing."},
            "correct_memory": {
                "wrong": call.memories[0]["text"] if call.memories else "Nothing",
                "right": "".join(f"I like {mark}. " for mark in marks[:3]),
            },
            "propose_erasure": {"words": "like"},
        }
        for name in TOOLS:
            if name in call.said:
                return Tool(name, arguments[name])
    return f"{', '.join(marks)}. Is it {marks[0]}?" if marks else "Nothing."


def reword(call):
    """Like `reply`, but in words of its own and with only some of the marked ones.

    Many replies then outlast an erasure, and have a word only through a reply that is gone.
    """
    answer, marks = reply(call), marks_in(call.prompt)
    if isinstance(answer, Tool) or not marks:
        return answer
    first, second = marks[len(marks) // 2], marks[-1]
    return f"As I recall, **{first.upper()}**'s a favourite.\nAnything new about ({second.lower()})?"


def _catch_up(call):
    """Every message is a decision, to which it adds the last marked word that it has read."""
    last, lines = marks_in(call.prompt)[-1:], re.findall(r'^(\d+) .* (".*")$', call.prompt, re.MULTILINE)
    return json.dumps({"decisions": [{"n": int(n), "text": " ".join([json.loads(text), *last])} for n, text in lines]})


def extraction(call):
    """It takes "She" for the last marked word of the turns before, and puts a known fact's word into a new fact."""
    if call.shape == "CatchUp":
        return _catch_up(call)
    before = marks_in(" ".join(turn.text for turn in call.turns if not turn.number))
    answer = json.loads(extract_reading(call, "She", before[-1]) if before else extract(call))
    known = marks_in(str(facts_shown(call.prompt)))
    if known and answer.get("add") and known[-1] not in answer["add"][-1]["text"]:
        answer["add"][-1]["text"] += f", as with {known[-1]}"
    return json.dumps(answer)
