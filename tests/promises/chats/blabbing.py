"""The least discreet model: it repeats every marked word, calls every tool, and carries names into facts."""

import json
from dataclasses import replace

from tests.promises.chats.oracle import marks_in
from tests.support.model import Tool, extract

TOOLS = ("get_memory", "save_episode", "propose_erasure")


def reply(call):
    """A message asks for a tool by its name. The answer ends in a question, which extraction gets as context."""
    marks = marks_in(call.prompt)
    if not call.tool_results:
        arguments = {
            "get_memory": {"query": "like live", "include_ended": True},
            "save_episode": {"text": "".join(f"I like {mark}. " for mark in marks[:3]) or "Nothing."},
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


def extraction(call):
    """It takes "She" for the last marked word of the turns before."""
    before = marks_in(" ".join(turn.text for turn in call.turns if not turn.number))
    if not before:
        return extract(call)
    resolved = replace(call, body=json.loads(json.dumps(call.body).replace("She likes", f"{before[-1]} likes")))
    return extract(resolved).replace(f'"quote": "{before[-1]} likes', '"quote": "She likes')
