"""`whilom erase`, and erasing from `whilom chat`."""

import json
import socket

from tests.support.disk import files_holding
from tests.support.waiting import wait_until


def test_the_operator_erases_ids_or_a_person_from_the_disk_beside_a_running_bot(installation, model, embedded_graph):
    installation.env |= model.env
    chat = installation.start("chat", "--user", "ann")
    for line in ("I work at Zorblax", "I live in Quuxton", "where do I work?"):
        chat.ask(line)
    wait_until(installation.idle)
    fact = next(each["id"] for each in installation.recall("ann", "Zorblax") if each["kind"] == "fact")

    for arguments, told in [
        ([], "Add --yes"),
        (["--id", "m99", "--yes"], "no memory m99"),
        (["--id", "x"], "give ids"),
    ]:
        refused = installation.run("erase", "--user", "ann", *arguments)
        assert (refused.returncode, told in refused.stderr) == (1, True)
    assert files_holding(installation.data, "Zorblax")

    assert installation.run("erase", "--user", "Ann", "--id", fact, "--yes").returncode == 0
    assert files_holding(installation.data, "Zorblax") == []
    assert "Zorblax" not in chat.ask("where do I work?")
    assert "User lives in Quuxton" in installation.facts("terminal:ann")

    assert installation.run("erase", "--user", "ann", "--yes").returncode == 0
    assert files_holding(installation.data, "Quuxton") == []


def test_with_the_graph_server_away_the_journal_is_erased_and_the_rest_waits(installation):
    installation.chat("I work at Zorblax", WHILOM_EMBEDDED_GRAPH="false")

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        away = f"redis://127.0.0.1:{unheard.getsockname()[1]}"
        done = installation.run("erase", "--user", "ann", "--yes", FALKORDB_URL=away)

    assert (done.returncode, "not yet from the graph" in done.stderr) == (1, True)
    assert files_holding(installation.data, "Zorblax") == []
    assert installation.rows("SELECT queue FROM jobs") == [("purge",)]
    assert installation.run("learn", WHILOM_EMBEDDED_GRAPH="false").returncode == 0
    assert installation.idle()


def test_the_operator_may_erase_more_ids_than_a_chat_command_takes(installation):
    history = "".join(f'{{"role": "user", "text": "Tea number {number}"}}\n' for number in range(502))
    imported = installation.run(
        "import", "-", "--user", "ann", "--format", "records", input=history, WHILOM_EMBEDDING_MODEL="none"
    )
    assert "Added 502 records" in imported.stdout
    ids = [f"m{number}" for number in range(1, 502)]

    refused = installation.run("erase", "--user", "ann", "--yes", "--id", " ".join([*ids, "m9999"]))
    done = installation.run("erase", "--user", "ann", "--yes", "--id", " ".join(ids))

    assert "has no memory m9999, so nothing was erased" in refused.stderr
    assert done.returncode == 0, done.stderr
    assert json.loads(installation.run("status", "--json").stdout)["people"][0]["messages"] == 1
