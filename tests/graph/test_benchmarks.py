"""The benchmark of answers, on a file small enough to know its result."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.model import extract

SAID = [("Ann", "I live in Seoul"), ("Bo", "Nice. I work at Acme"), ("Ann", "My dog is Rex")]
ASKED = [("Where does Ann live?", "Seoul", 4), ("Where does Bo work?", "Acme", 4), ("When was Rex born?", 2019, 2)]
SAMPLE = {
    "sample_id": "tiny",
    "conversation": {
        "speaker_a": "Ann",
        "speaker_b": "Bo",
        "session_1_date_time": "9:30 am on 1 March, 2026",
        "session_1": [{"speaker": who, "dia_id": f"D1:{n}", "text": text} for n, (who, text) in enumerate(SAID, 1)],
    },
    "qa": [{"question": q, "answer": a, "evidence": ["D1:1"], "category": category} for q, a, category in ASKED],
}


def judge_by_containment(call):
    if call.shape != "Verdict":
        return extract(call)
    case = json.loads(call.said)
    return json.dumps({"reason": "", "correct": case["reference"] in case["answer"]})


def test_answers_are_imported_learned_asked_and_judged_apart_from_the_operators_data(
    installation, model, embedded_graph
):
    (installation.folder / "tiny.json").write_text(json.dumps([SAMPLE]))
    model.extraction = judge_by_containment
    model.reply = lambda call: str(call.memories) if call.memories else "No idea."
    env = installation.environment(**model.env, PYTHONPATH=str(Path(__file__).parents[2]))

    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.answers", "tiny.json", "--judge", "stern"],
        cwd=installation.folder,
        env=env,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert [line.split() for line in done.stdout.splitlines()[-4:-1]] == [
        ["temporal", "1", "0.0%", "0.0%"],
        ["single-hop", "2", "100.0%", "0.0%"],
        ["all", "3", "66.7%", "0.0%"],
    ]
    ours, peers = [call for call in model.replies if call.memories], [c for c in model.replies if not c.memories]
    assert "Bo works at Acme" in ours[1].prompt
    assert "Bo works at Acme" in peers[1].prompt
    assert "Where does Ann live?" not in ours[1].prompt
    assert {call.body["model"] for call in model.calls if call.shape == "Verdict"} == {"stern"}
    assert not installation.data.exists()
