"""`whilom chat` in a pipe, and `whilom recall`. A start costs seconds, so each test shows several things."""

import json
import re
import signal

from tests.support.bot import Gate
from tests.support.waiting import wait_until


def test_with_no_model_it_remembers_across_a_restart_and_recalls_from_stdin(installation):
    first = installation.run("chat", "--user", "Ann", input="My dog is called Miso\n\n/remember I like oolong\n")
    again = installation.chat("What is my dog called?", user="ann")
    recalled = installation.run("recall", "--user", "ann", "--json", input="\ufeffdog\r\n\r\noolong")
    in_a_channel = installation.recall("ann", "dog", "--room", "general")

    assert first.returncode == 0
    assert first.stdout.startswith("Saved. No AI model is set up yet")
    assert "\nSaved. I'll use it" in first.stdout
    assert "OPENAI_API_KEY" in first.stderr
    assert "My dog is called Miso (" in again
    dog, tea = map(json.loads, recalled.stdout.splitlines())
    assert (dog["query"], tea["query"]) == ("dog", "oolong")
    assert "My dog is called Miso" in [memory["text"] for memory in dog["memories"]]
    assert tea["memories"][0]["text"] == "I like oolong"
    assert in_a_channel == []


def test_what_kill_9_left_unanswered_is_answered_once_and_only_at_the_same_seat(installation, model):
    installation.env |= model.env | {"WHILOM_EMBEDDED_GRAPH": "false"}
    gate = model.reply = Gate(lambda call: f"To {call.said}")
    killed = installation.start("chat", "--user", "ann")
    killed.type("the first")
    wait_until(lambda: gate.reached)
    killed.kill()
    gate.is_open = True

    in_a_channel = installation.chat("the room", room="general")
    restarted = installation.start("chat", "--user", "ann")

    assert re.findall("To the .*", in_a_channel) == ["To the room"]
    assert re.findall("To the .*", wait_until(lambda: restarted.stdout)) == ["To the first"]
    assert restarted.ask("the second") == "To the second\n"
    assert restarted.stderr.count("left unanswered") == 1
    assert restarted.stop(signal.SIGINT) == 130
    assert "Traceback" not in restarted.stderr
    assert sum("To the first" in text for text in installation.texts()) == 1
