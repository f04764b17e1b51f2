import json
from datetime import UTC, datetime, timedelta

import pytest

from bots.cli.import_export import import_file
from bots.cli.import_rooms import import_to_rooms
from bots.cli.maintenance import rebuild
from bots.cli.memory import erase, recall
from bots.slack.workspace import Workspace
from core import Account, InputError, ParseOptions, Readers, Room, RoomKind, RoomTarget
from core.memory.transfer import limits
from core.storage.journal import stats
from tests.imports.exports import CHATS, discord_channel, discord_message, slack_export, slack_message
from tests.imports.files import NOON, TRIP, json_lines, transcript, zipped
from tests.support.team import TeamBot, post

FIRST = f"{NOON}.000100"
WORKSPACE = slack_export(
    channels=[{"id": "C1", "name": "general"}, {"id": "C3", "name": "clients", "is_ext_shared": True}],
    groups=[{"id": "G1", "name": "기획", "members": ["U1"]}],
    dms=[{"id": "D1", "members": ["U1", "U2"]}],
    mpims=[{"id": "G2", "name": "mpdm-ann--bob-1", "members": ["U1", "U2"]}],
    general=[
        slack_message(0, "U1", "Pricing: &lt;10 seats are free. <@U2>, see <#G1|기획>", thread_ts=FIRST),
        slack_message(5, "U7", "Agreed on pricing", thread_ts=FIRST, user_profile={"real_name": "Cy"}),
        slack_message(6, "U2", "Lunch is at noon"),
    ],
    clients=[slack_message(1, "U1", "Hello client")],
    D1=[slack_message(2, "U1", "My salary is low")],
    **{"기획": [slack_message(3, "U1", "The merger is in May")], "mpdm-ann--bob-1": [slack_message(4, "U2", "Gossip")]},
)
SERVER = {
    "general.json": discord_channel(20, "general", discord_message(101, "Ann", "Pricing is per seat", 1)),
    "thread.json": discord_channel(
        101, "Pricing", discord_message(102, "Bob", "Agreed", 2), type="GuildPublicThread", parent=("20", "general")
    ),
    "private.json": discord_channel(
        30,
        "merger",
        discord_message(103, "Ann", "It is in May", 1),
        type="GuildPrivateThread",
        parent=("20", "general"),
    ),
    "dm.json": discord_channel(40, "Bob", discord_message(104, "Bob", "Gossip", 2), type="DirectTextChat", server="0"),
}
SERVER = {name: json.dumps(channel) for name, channel in SERVER.items()}


@pytest.fixture
async def team(tmp_path):
    async with TeamBot(tmp_path / "bot", WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as running:
        yield running


@pytest.fixture
def run(team, tmp_path, capsys):
    """Import bytes as a file, or a dictionary as a folder, and return the summary."""

    async def run(content, room=None, space=None, is_open=False, dry_run=False):
        path = tmp_path / f"import{len(list(tmp_path.iterdir()))}"
        for name, file in content.items() if isinstance(content, dict) else [("", content)]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(file.encode() if isinstance(file, str) else file)
        await import_to_rooms(team.settings, path, RoomTarget(room, space, is_open), ParseOptions(), dry_run)
        return capsys.readouterr().out

    return run


@pytest.fixture
def recalled(team, capsys):
    async def recalled(query, room):
        await recall(team.settings, "zed", room, query, None, as_json=True)
        return json.loads(capsys.readouterr().out)["memories"]

    return recalled


def stored(team, *columns):
    return team.rows(
        f"SELECT {', '.join(columns)} FROM messages JOIN audiences ON audiences.id = audience_id "
        "JOIN accounts ON accounts.id = author_id ORDER BY said_at, platform_id"
    )


async def test_a_slack_export_keeps_authors_threads_links_and_kinds_and_no_dm(team, run):
    foretold = await run(zipped(WORKSPACE), space="slack:t1", dry_run=True)
    assert team.texts() == []
    summary = await run(zipped(WORKSPACE), space="slack:t1")

    assert foretold.replace("Would add", "Added") == summary
    assert "Format: Slack export." in summary
    assert "aren't part of a channel: 2." in summary
    assert "other organisations: 1." in summary
    thread = f"slack:T1:C1:{FIRST}"
    assert stored(team, "room", "audiences.kind", "key", "speaker", "conversation", "text") == [
        (
            "slack:T1:C1",
            "open",
            "slack:T1:U1",
            "Ann",
            thread,
            "Pricing: <10 seats are free. @Bob, see #private-channel",
        ),
        ("slack:T1:G1", "closed", "slack:T1:U1", "Ann", "slack:T1:G1", "The merger is in May"),
        ("slack:T1:C1", "open", "slack:T1:U7", "Cy", thread, "Agreed on pricing"),
        ("slack:T1:C1", "open", "slack:T1:U2", "Bob", "slack:T1:C1", "Lunch is at noon"),
    ]
    assert stored(team, "link")[2] == (f"https://slack.com/archives/C1/p{NOON + 5}000100?thread_ts={FIRST}&cid=C1",)
    assert "Added 0 messages; 4 already known" in await run(WORKSPACE, space="slack:T1")


async def test_what_was_heard_live_deleted_or_opted_out_is_not_imported(team, run):
    live = Workspace(team="T1", enterprise="", name="", url="", bot_user="", bot_id="", since=0)
    general = live.room("C1", RoomKind.OPEN, Readers(), full_member=True)
    await team.turn_on(general)
    for second, user, text in ((0, "U1", "Pricing, heard live"), (5, "U7", "Agreed on pricing")):
        time = datetime.fromtimestamp(NOON + second, UTC)
        await team.overhear(
            text, general, id=live.id("C1", f"{NOON + second}.000100"), account=live.account(user), time=time
        )
    await team.assistant.delete([live.id("C1", f"{NOON + 5}.000100")])
    await team.say("/memory optout", room=general, account=Account("slack", "T1:U2"))
    await team.scrubbed()

    assert "opted out, paused their memory or are blocked: 1." in await run(WORKSPACE, space="slack:T1")
    assert team.channel_texts() == ["Pricing, heard live", "The merger is in May"]


async def test_in_the_terminal_a_closed_room_stays_closed_and_an_open_one_serves_all(run, recalled):
    await run(WORKSPACE, space="terminal", is_open=True)
    await run(transcript("Ann: The merger needs a lawyer"), room="기획", is_open=True)

    assert [memory["speaker"] for memory in await recalled("merger", "#기획")][:2] == ["Ann", "Ann"]
    for elsewhere in ("general", "random", None):
        assert "merger" not in str(await recalled("merger", elsewhere))
    assert (await recalled("lunch", "기획"))[0]["channel"] == "general"


async def test_discords_rooms_are_closed_until_the_operator_says_otherwise(team, run):
    assert "import it again with --open" in await run(zipped(SERVER), space="discord:9")
    assert stored(team, "platform_id", "room", "audiences.kind", "key", "conversation", "link") == [
        ("discord:101", "discord:20", "closed", "discord:1", "discord:101", "https://discord.com/channels/9/20/101"),
        ("discord:102", "discord:20", "closed", "discord:2", "discord:101", "https://discord.com/channels/9/101/102"),
        ("discord:103", "discord:30", "closed", "discord:1", "discord:30", "https://discord.com/channels/9/30/103"),
    ]
    assert "Added 0 messages" in await run(SERVER, space="discord:9", is_open=True)
    assert stored(team, "audiences.kind") == [("open",), ("open",), ("closed",)]


async def test_a_transcripts_speakers_are_the_authors_and_its_ids_the_sources(team, run, recalled):
    assert "Added 2 messages" in await run(json_lines(TRIP), room="Trip")
    found = (await recalled("who likes tea?", "trip"))[0]
    assert (found["speaker"], found["sources"], found["time"]) == ("Zoë", ["m2"], "2026-03-25T09:31:00+00:00")
    assert stored(team, "key") == [("terminal:ann",), ("terminal:zoë",)]
    await erase(team.settings, "Zoë", [], confirmed=True)
    assert "Added 0 messages" in await run(json_lines(TRIP), room="trip")
    assert team.channel_texts() == ["I live in Seoul."]
    assert "Added 1 message; 1 already known" in await run(json_lines(TRIP), room="slack:T1:C1")


async def test_a_person_who_was_erased_before_being_stored_stays_out_of_an_import(team, run, capsys):
    with pytest.raises(InputError, match="add --even-if-unknown"):
        await erase(team.settings, "Zoë", [], confirmed=True)
    await erase(team.settings, "Zoë", [], confirmed=True, even_if_unknown=True)
    await run(json_lines(TRIP), room="trip")
    await rebuild(team.settings, relearn=False)

    assert team.channel_texts() == ["I live in Seoul."]
    assert "of 2 accounts and 1 room." in capsys.readouterr().out


async def test_a_folder_of_documents_keeps_each_question_with_its_answer(team, run, recalled):
    faq = "Q: How do I reset the VPN?\n\nA: Ask Kim.\n\nQ: Where is the printer?\n\nA: Upstairs."
    folder = {"faq.md": faq, "hr/faq.csv": "Question,Answer\nHolidays?,25 days", "logo.png": b"\x89", "bad.json": "{"}
    summary = await run(folder, room="help")

    assert "Added 3 passages" in summary
    assert "In bad.json: Line 1 is not valid JSON" in summary
    found = (await recalled("reset the VPN", "help"))[0]
    assert (found["text"], found["sources"]) == ("Q: How do I reset the VPN?\nA: Ask Kim.", ["faq.md"])
    assert "Added 0 passages" in await run(faq, room="help")


async def test_a_file_for_the_wrong_place_is_refused_and_nothing_is_stored(team, run):
    await run("Welcome.", room="general")
    for content, where, message in [
        (json_lines(TRIP), {"space": "terminal"}, "Use --room"),
        (WORKSPACE, {"space": "discord:9"}, "is a Slack export"),
        (WORKSPACE, {"space": "acme"}, "--space: give terminal"),
        (WORKSPACE, {"room": "all"}, "several channels"),
        (SERVER, {"space": "terminal"}, "'general' is an open room here.*--open"),
        (json_lines(TRIP), {"room": "discord:20"}, "Add --space"),
        (json_lines(TRIP), {"room": "slack:C1"}, "slack:T01:C02"),
    ]:
        with pytest.raises(InputError, match=message):
            await run(content, **where)
    assert team.texts() == ["Welcome."]


async def test_a_history_in_several_parts_is_one_import(team, run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(limits, "MAX_PART_ENTRIES", 2)
    (file := tmp_path / "chat.jsonl").write_text(transcript(*(f"Ann: I like food{n}" for n in range(5))))
    for summary in ("Added 5 messages as import i1; 0 already", "Added 0 messages; 5 already"):
        await import_file(team.settings, file, "ann", ParseOptions())
        assert summary in capsys.readouterr().out
    assert team.rows("SELECT import_id, count(*) FROM messages GROUP BY import_id") == [(1, 5)]
    assert "Added 5 messages" in await run(file.read_bytes(), room="food")


def test_the_command_imports_a_closed_room_and_chat_speaks_inside_it(installation):
    installation.env["WHILOM_EMBEDDING_MODEL"] = "none"
    (installation.folder / "general.json").write_bytes(CHATS["discord"])
    assert installation.run("import", "general.json").returncode == 2
    assert "#general (closed): 2 new" in installation.run("import", "general.json", "--space", "terminal").stdout
    assert "Try the lake" in installation.chat("/recall lake", "Hello", room="general")
    assert "#general (open)" in installation.run("import", "general.json", "--space", "terminal", "--open").stdout
    assert "Try the lake" in installation.run("recall", "--room", "other", "lake").stdout


async def test_retention_counts_a_rooms_import_from_the_day_of_the_import(team, run):
    await run(WORKSPACE, space="terminal")
    await run(json_lines([{"time": "2020-03-01T09:30:00Z", "speaker": "Ann", "text": "Hello"}]), room="general")
    imported = team.channel_texts()

    await team.restart(WHILOM_RETENTION_DAYS=1)
    await team.scrubbed()

    assert team.channel_texts() == imported
    later = datetime.now(UTC) + timedelta(minutes=1)
    assert len(await team.learning.journal.read(stats.message_ids_stored_before, later, 100)) == len(imported)


async def test_an_import_while_the_bot_is_down_does_not_hide_the_messages_that_it_missed(team, run, monkeypatch):
    monkeypatch.setattr("core.memory.channels.events._OVERLAP", timedelta())
    room = Room("slack:T1", "slack:T1:C1", RoomKind.OPEN)
    await team.turn_on(room)
    team.platform.history[room.id].append(post("Missed"))
    await run({"faq.md": "Lunch is at noon."}, room=room.id)

    await team.restart()
    await team.history_read()

    assert "Missed" in team.channel_texts()


async def test_a_room_is_neither_suggested_nor_accepted_as_a_person(team, run):
    await run(WORKSPACE, space="terminal")

    with pytest.raises(InputError, match="`whilom status` lists the people"):
        await erase(team.settings, "general", [], confirmed=True)
    with pytest.raises(InputError, match="stands for a room's memory"):
        await erase(team.settings, "room:terminal:room:general", [], confirmed=True)


async def test_erasing_somebody_elses_message_by_its_id_says_what_to_do(team, run):
    await run(WORKSPACE, space="terminal")

    with pytest.raises(InputError, match="Give its author as --user"):
        await erase(team.settings, "cy", [team.id_of("Lunch")], confirmed=True)
