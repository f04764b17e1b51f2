"""Exporting from one bot and importing into another, as the operator's commands do."""

import json

from core import Account
from core.memory import transfer
from core.memory.transfer import export_writer
from core.memory.transfer.formats.export import line_checksum
from core.storage.journal import accounts
from tests.imports.files import read


async def export(bot, who="ann"):
    journal = bot.learning.journal
    account = await journal.read(accounts.find, Account("test", who))
    return b"".join(export_writer.serialize_export(await export_writer.create_export(journal, account.id)))


async def import_as_operator(bot, file, who="ann", link=(), **options):
    verified = [Account("test", each) for each in link]
    options |= {"name": who.title(), "verified_accounts": verified}
    return await transfer.store_import(bot.learning.journal, Account("test", who), read(file), "UTC", **options)


async def import_in_chat(bot, file, options="", name="file.jsonl", **where):
    content = file.encode() if isinstance(file, str) else file
    return await bot.say(f"/memory import {options}", attachments=(bot.attach(name, content),), **where)


async def link(bot, who, other):
    code = (await bot.say("/memory link", who)).split("/memory link ")[1].split("`")[0]
    assert "Linked" in await bot.say(f"/memory link {code}", other)


def lines(file, type=None):
    return [line for line in map(json.loads, file.splitlines()) if type in (None, line.get("type"))]


def with_new_checks(values):
    """A file as another program would write it."""
    check, written = "", []
    for line in values:
        line = {name: value for name, value in line.items() if name != "check"}
        check = line_checksum(line, check)
        written.append(json.dumps(line | {"check": check}))
    return "\n".join(written).encode()


def size_of(bot):
    tables = ("accounts", "audiences", "imports", "messages", "receipts", "entities", "facts", "endings", "jobs")
    return {table: bot.rows(f"SELECT count(*) FROM {table}")[0][0] for table in tables}
