"""A large model's recorded answers to two model-written chats, replayed through the learner."""

import json
from datetime import datetime
from pathlib import Path

from tests.support import extractor


async def replay(bot, model, name, zone):
    """Returns the reason for each ending, by the text of the ended fact."""
    for line in (Path(__file__).parent / "recorded" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines():
        turn = json.loads(line)
        model.extraction = lambda call, turn=turn: with_todays_ids(turn, call)
        await bot.tell(turn["text"], time=datetime.fromisoformat(turn["time"]), zone=zone)
    return dict(bot.rows("SELECT text, reason FROM facts JOIN endings ON fact_id = id"))


def with_todays_ids(turn, call):
    """A fact that the model ended must be in today's prompt too, though its id may differ."""
    ids = {text: key for key, (text, _) in extractor.facts_shown(call.prompt).items()}
    endings = [each | {"id": ids[turn["known"][each["id"]]]} for each in turn["answer"].get("end", [])]
    return json.dumps(turn["answer"] | {"end": endings})


async def test_a_year_of_moves_jobs_and_a_corrected_appointment(learning_bot, model):
    ended = await replay(learning_bot, model, "tessa", "America/Chicago")

    assert ended == {
        "User has a broken left wrist, in a cast until about 2026-08-10.": "done",
        "User wants very short answers until the wrist cast is off.": "done",
        "User works Saturday shifts at Foxglove Books as a second job.": "changed",
        "User lives in Milwaukee.": "changed",
        "User works as a dental hygienist at Lakeshore Smiles.": "changed",
        "Gravy has a vet appointment for shots on 2027-01-12 at 3pm.": "wrong",
    }
    assert len(learning_bot.facts()) == 16
    nurse = "SELECT name FROM entities JOIN facts ON subject = entities.uuid WHERE text LIKE '%nurse%'"
    assert learning_bot.rows(nurse) == [("Maren",)]


async def test_a_korean_chat_with_plans_that_come_true_and_a_corrected_birthday(learning_bot, model):
    ended = await replay(learning_bot, model, "seoyun", "Asia/Seoul")

    assert sorted(ended.values()) == ["changed", "done", "done", "done", "done", "wrong"]
    assert ended["User의 엄마 생신은 매년 11월 9일이다."] == "wrong"
    assert len(learning_bot.facts()) == 20
    assert ("User는 대전에 산다.", False) in learning_bot.facts()
