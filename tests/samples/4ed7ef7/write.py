"""How this folder was written. It runs only in a checkout of 4ed7ef7, with a copy of tests/support/interface.py.

PYTHONPATH=. python write.py FOLDER
"""

import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from core.catalogues import catalogue, languages

import core
from core import Account, Overheard, Room, RoomKind, clock
from tests.support.bot import GENERAL, Bot
from tests.support.model import ScriptedModel, Status
from tests.support.waiting import eventually

OUT = Path(sys.argv[1])
AGE = datetime.now(UTC) - datetime(2025, 6, 2, 9, tzinfo=UTC)
SENT = Counter()
ERASER = "core.memory.forget.Eraser"
CHAT = b"speaker,text,time\nGus,I have a boat,2025-01-05T10:00:00Z\n"


class Earlier(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) - AGE


async def hang(*_):
    await asyncio.Event().wait()


async def refuse(_):
    raise ConnectionError


def message(bot, text, who, **more):
    SENT[who] += 1
    account = Account("terminal" if who == "ann" else "test", who)
    return bot.message(text, who, **{"account": account, "time": clock.now(), "id": f"test:{who}:{SENT[who]}"} | more)


async def say(bot, text, who, **more):
    incoming = message(bot, text, who, **more)
    assert await bot.assistant.receive(incoming)
    return await bot.answer_to(incoming)


async def fill(bot, model):
    async with bot:
        await say(bot, "I live in Seoul", "ann", time=clock.now() - timedelta(days=400))
        for who, text in [
            ("ann", "I moved to Busan"),
            ("ann", "The code word is walrus"),
            ("bob", "I have a ferret"),
            ("cai", "I have a gecko"),
            ("cai", "I like tea"),
            ("dee", "I have a parrot"),
            ("dee", "I like jazz"),
        ]:
            await eventually(lambda: not bot.rows("SELECT 1 FROM jobs"))
            await say(bot, text, who)
        await bot.learned()
        await say(bot, "/forget ferret", "bob")
        await say(bot, "/forget gecko", "cai")
        await say(bot, "/memory import", "gus", attachments=(bot.attach("chat.csv", CHAT),))

    with patch(f"{ERASER}._purge_graph", hang), patch(f"{ERASER}.finished", hang):
        bot = Bot(bot.data.parent, learns=False, **bot.env | {"WHILOM_PERSON_MESSAGES_PER_MINUTE": 1})
        await bot.__aenter__()
        bot.before_send = refuse
        model.reply = lambda call: Status(400)
        await bot.assistant.receive(message(bot, "Are you there?", "eve"))
        await bot.assistant.receive(message(bot, "/remember I like plums", "fay"))
        await eventually(lambda: len(bot.rows("SELECT 1 FROM jobs WHERE queue = 'test' AND attempts > 0")) == 2)
        await bot.assistant.delete(["test:dee:1"])
        await eventually(lambda: bot.rows("SELECT 1 FROM jobs WHERE queue = 'purge'"))
        await bot.crash()

        with patch(f"{ERASER}._erase", hang):
            await bot.__aenter__()
            await bot.assistant.receive(message(bot, "/forget yes", "cai"))
            await eventually(lambda: bot.rows("SELECT 1 FROM jobs WHERE payload ->> 'erasure' IS NOT NULL"))
            with patch("core.assistant.sending.attempt", hang):
                kim = Account("test", "kim")
                quoted = Overheard(id="test:quoted", account=kim, name="Kim", text="Lunch is at noon", time=clock.now())
                mcp = {"outlet": "mcp:terminal:ann", "conversation": "mcp:terminal:ann", "local": True}
                for incoming in [
                    message(bot, "I work at Acme", "hal"),
                    message(bot, "I like chess", "hal"),
                    message(bot, "/remember I have a kayak", "ida", locale="ko"),
                    message(bot, "/remember", "jo", room=GENERAL, quoted=quoted),
                    replace(
                        message(bot, "/remember I love maps", "ann", **mcp),
                        room=Room("", "mcp:terminal:ann", RoomKind.DM),
                    ),
                ]:
                    assert await bot.assistant.receive(incoming)
                await bot.crash()


def dump(database, name):
    with closing(sqlite3.connect(database)) as db:
        pragmas = [f"PRAGMA {p} = {db.execute(f'PRAGMA {p}').fetchone()[0]};" for p in ["application_id"]]
        (OUT / name).write_text("\n".join([*pragmas, *db.iterdump(), ""]), encoding="utf-8")


def write_data(folder):
    with ScriptedModel() as model, patch.object(clock, "datetime", Earlier):
        bot = Bot(folder, **model.env, WHILOM_EMBEDDING_MODEL="none")
        asyncio.run(fill(bot, model))
    dump(bot.data / "journal.db", "journal.sql")
    dump(bot.data / "checkpoints.db", "checkpoints.sql")
    with tarfile.open(OUT / "graph.tar.gz", "w:gz") as archive:
        for file in sorted((bot.data / "graph").rglob("*")):
            if file.suffix in (".aof", ".rdb", ".manifest"):
                archive.add(
                    file, file.relative_to(bot.data), filter=lambda info: info.replace(uname="", gname="", deep=False)
                )

    def whilom(*args):
        env = {"WHILOM_DATA_DIR": bot.data, "WHILOM_EMBEDDING_MODEL": "none", "PYTHONPATH": ":".join(sys.path)}
        return subprocess.check_output([sys.executable, "-m", "bots.cli", *args], env=env)

    whilom("backup", folder / "backup")
    dump(folder / "backup", "backup.sql")
    (OUT / "export.jsonl").write_bytes(whilom("export", "--user", "ann"))


def write_interface():
    from interface import arguments_of, placeholders_of

    names = {name: arguments_of(getattr(core, name)) for name in core.__all__}
    keys = {tag: {key: placeholders_of(text) for key, text in catalogue(tag).items()} for tag in sorted(languages())}
    for name, entries in [("names", names), *((f"catalogue.{tag}", entries) for tag, entries in keys.items())]:
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(entries.items())]
        (OUT / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    page = Path("docs/adapters.md").read_text(encoding="utf-8")
    (OUT / "adapter.txt").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")


with tempfile.TemporaryDirectory() as scratch:
    write_data(Path(scratch))
write_interface()
