"""The benchmark of learning, on a chat small enough to know its result."""

import json
import os
import sys

import pytest

from benchmarks.learning.__main__ import main
from benchmarks.learning.formats import DEFAULT_CHATS, Chats, read
from tests.support.model import extract, text_of
from tests.support.process import OUTSIDE_SETTINGS

CHAT = [
    ("Ann", "I live in Seoul"),
    ("Whilom", "Lovely. How is the weather?"),
    ("Ann", "I work at Acme"),
    ("Ann", "I moved to Busan"),
    ("Ann", "I like tea"),
]
ANN = {
    "name": "Ann",
    "timezone": "Asia/Seoul",
    "messages": [
        {"id": f"a{n}", "conversation": str(n // 3), "time": f"2026-03-0{n + 1}T01:00+09:00", "speaker": who, "text": t}
        for n, (who, t) in enumerate(CHAT)
    ],
    "current": [{"fact": fact, "sources": []} for fact in ("Busan", "Acme", "tea", "piano")],
    "ended": [{"fact": fact, "why": "changed", "by": "a3"} for fact in ("Seoul", "Acme", "Paris")],
    "never": [{"claim": claim, "source": "a1"} for claim in ("tea", "rain")],
    "questions": [{"text": "Where do I live?", "asked_at": "2026-04-01T09:00+09:00", "answer": "Busan", "wrong": "-"}],
}


def judge_by_containment(call):
    if call.shape != "Verdicts":
        return extract(call)
    case = json.loads(call.body["messages"][1]["content"])

    def stating(words, among="held"):
        return [key for key, fact in case[among].items() if words in fact["text"]]

    rules = {
        "current": lambda label: {"stated_by": stating(label["fact"]), "complete": True},
        "held": lambda fact: {"quality": "trivial" if "tea" in fact["text"] else "good"},
        "due": lambda label: {"asserted_by": stating(label["fact"]), "ended_as": stating(label["fact"], "endings")},
        "endings": lambda fact: {"correct": fact.get("ended_by") == "a3"},
        "never": lambda label: {"asserted_by": stating(label["claim"])},
        "answers": lambda answer: {"correct": answer["answer"] in answer["given"]},
    }
    return json.dumps(
        {
            name: [{"id": key, "note": ""} | rule(item) for key, item in reversed(case[name].items())]
            for name, rule in rules.items()
        }
    )


@pytest.fixture
def benchmark(tmp_path, model, embedded_graph, monkeypatch, capsys):
    """Runs the command, and returns what it printed with single spaces."""
    (tmp_path / "ann.json").write_text(json.dumps({"people": [ANN, ANN | {"never": []}]}))
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        monkeypatch.delenv(name)
    for name, value in (model.env | {"WHILOM_DATA_DIR": str(tmp_path / "own"), "OPENAI_API_KEY": "own-key"}).items():
        monkeypatch.setenv(name, value)
    model.extraction = judge_by_containment

    def run(*arguments):
        model.calls.clear()
        monkeypatch.setattr(sys, "argv", ["learning", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return " ".join(f"{capsys.readouterr().out} exit: {stop.value.code}".split())

    return run


@pytest.mark.parametrize("way", [["--questions"], ["--import"]], ids=["live", "imported"])
def test_a_chat_is_played_judged_and_counted_and_can_be_judged_again(benchmark, model, tmp_path, way):
    printed = benchmark("ann.json", *way)

    learning = [call.body for call in model.extractions if call.shape != "Verdicts"]
    characters = sum(len(text_of(message)) for body in learning for message in body["messages"])
    characters += sum(len(json.dumps(body["response_format"], ensure_ascii=False)) for body in learning)
    for row in (
        "True facts held 6 of 8 75.0%",
        "worth keeping 4 of 6 66.7%",
        "Due endings made 4 of 6 66.7%",
        "never learned 2 of 4 50.0%",
        "Endings that are wrong 0 of 2 0.0%",
        f"Model calls a message {len(learning)} / 8",
        f"Prompt characters a message {characters:,} / 8",
        "`never` claims held 1 of 2 50.0%",
        "Ann C4: piano",
        "exit: 1",
    ):
        assert row in printed
    assert ("Questions answered correctly 2 of 2" in printed) == ("--questions" in way)
    assert len(model.replies) == 2 * ("--questions" in way)
    [seoul] = json.loads((tmp_path / "learning-result.json").read_text())["outcomes"][0]["ended"]
    assert (seoul["since"], seoul["until"], seoul["reason"]) == ("2026-03-01", "2026-03-04", "changed")
    assert not (tmp_path / "own").exists()

    again = benchmark("--rejudge", "learning-result.json", "--judge-url", model.url, "--judge-model", "stern")
    assert again == printed.replace("scripted", "stern")
    assert ["own-key" in call.headers["Authorization"] for call in model.calls] == [False, False]

    model.extraction = lambda call: judge_by_containment(call).replace('"id": "H1"', '"id": "H2"')
    assert "`held` needs exactly one verdict for each" in benchmark("--rejudge", "learning-result.json")


@pytest.mark.parametrize("file", sorted(DEFAULT_CHATS.parent.glob("*chats.json")), ids=lambda file: file.name)
def test_the_labels_name_messages_of_their_chat(file):
    for person in read(file, Chats).people:
        named = {source for label in person.current for source in label.sources}
        named |= {label.by for label in person.ended if label.by} | {label.source for label in person.never}
        assert named <= {message.id for message in person.messages}
