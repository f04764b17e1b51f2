"""docs/limits.md states the limits that the code has, and the chat refuses what is past them."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from core.chat.attachments import convert as limits
from core.domain.messages import MAX_MESSAGE_CHARS
from core.memory.lookup import MAX_IDS

PAGE = Path(__file__).parents[3] / "docs" / "limits.md"
_FILES, _IMPORTS = "core.chat.attachments.convert:", "core.memory.transfer.limits:"
CONSTANTS = {
    "a message, or a command": "core.domain.messages:MAX_MESSAGE_CHARS",
    "quick messages": "core.chat.bursts:MAX_MESSAGES MAX_GAP_SECONDS MAX_CHARS MAX_FILES_READ",
    "the forwards": "core.chat.intake:_MAX_FORWARDS MAX_MESSAGE_CHARS",
    "the name of a person": "core.domain.accounts:MAX_NAME_CHARS",
    "the words that are searched": "core.memory.recall.query:MAX_QUERY_CHARS",
    "a search that the model": "core.chat.search:MAX_TRANSLATED_CHARS DEADLINE_SECONDS",
    "IDs in one command": "core.memory.lookup:MAX_IDS",
    "a channel note": "core.memory.notes:MAX_ROOM_NOTE_CHARS",
    "notes in one channel": "core.memory.notes:MAX_NOTES_PER_ROOM",
    "a channel's instructions": "core.memory.channels.moderation:MAX_INSTRUCTION_CHARS",
    "a reminder's text": "core.domain.reminders:MAX_REMINDER_CHARS",
    "a person's active reminders": "core.domain.reminders:MAX_REMINDERS",
    "a reminder's time": "core.domain.reminders:MAX_YEARS_AHEAD MIN_INTERVAL_MINUTES",
    "messages in a catch-up": "core.memory.channels.activity:MAX_MESSAGES",
    "a catch-up's model": "core.chat.catchup.summary:MAX_MESSAGE_TOKENS MAX_SECONDS",
    "a button's value on Slack": "bots.slack.layout:MAX_BUTTON_VALUE_CHARS",
    "a button's value on Discord": "bots.discord.formatting:MAX_VALUE_CHARS",
    "mentions": "bots.slack.rooms:MAX_NAMES",
    "a search in Slack": "bots.slack.home:MAX_SEARCH_CHARS",
    "a thread on Slack": "bots.slack.reader:MAX_THREAD_MESSAGES",
    "a thread on Discord": "bots.discord.history:MAX_MESSAGES MAX_REPLY_CHAIN",
    "each of those": "core.chat.agent.external:_MAX_THREAD_MESSAGE_CHARS",
    "the wait for a thread": "core.chat.agent.external:_THREAD_TIMEOUT_SECONDS",
    "messages and facts that": "core.memory.recall.index_sync:MAX_PERSON_ENTRIES MAX_ROOM_ENTRIES",
    "passages that a search": "core.memory.recall.stored_search:MAX_SEARCHED_BY_MEANING",
    "the wait for the graph": "core.memory.recall.graph_search:DEADLINE_MILLISECONDS",
    "the wait before edited": "core.memory.scrubber:MAX_DELAY_SECONDS",
    "files of one message": f"{_FILES}MAX_FILES_READ",
    "an attachment": f"{_FILES}MAX_ATTACHMENT_BYTES FETCH_TIMEOUT_SECONDS",
    "its text": f"{_FILES}MAX_TEXT_CHARS",
    "a PDF": f"{_FILES}MAX_PDF_PAGES",
    "a docx": f"{_FILES}MAX_UNPACKED_BYTES MAX_ZIP_MEMBERS",
    "an image": f"{_FILES}MAX_IMAGE_PIXELS",
    "an image as": f"{_FILES}MAX_IMAGE_SIDE",
    "converting": f"{_FILES}CONVERT_TIMEOUT_SECONDS MAX_CONVERT_MEMORY_BYTES",
    "what `whilom import` reads": f"{_IMPORTS}MAX_UNPACKED_BYTES",
    "a document, a table": f"{_IMPORTS}MAX_FILE_BYTES",
    "a file for `/memory": f"{_IMPORTS}MAX_CHAT_BYTES",
    "what `/memory import` reads": f"{_IMPORTS}MAX_CHAT_UNPACKED_BYTES",
    "files in a zip": f"{_IMPORTS}MAX_ZIP_MEMBERS MAX_CHAT_ZIP_MEMBERS",
    "messages, passages": f"{_IMPORTS}MAX_ENTRIES",
    "their text": f"{_IMPORTS}MAX_TEXT_BYTES",
    "lines of text": f"{_IMPORTS}MAX_LINES",
    "one message": f"{_IMPORTS}MAX_ENTRY_CHARS",
    "the speaker": "core.domain.accounts:MAX_NAME_CHARS",
    "cells": f"{_IMPORTS}MAX_CELLS",
    "values": f"{_IMPORTS}MAX_VALUES",
    "nesting": f"{_IMPORTS}MAX_DEPTH",
    "a message of an export": "core.domain.export:MAX_MESSAGE_CHARS",
    "a fact of an export": "core.domain.export:MAX_FACT_CHARS",
    "a name or an id": "core.domain.export:MAX_NAME_CHARS",
    "an answer": "core.llm.chat:_MAX_CHARS_PER_TOKEN",
    "a stream": "core.llm.server:_MAX_STREAMED_CHARS_PER_TOKEN",
    "the profile": "core.memory.recall.profile:MAX_PROFILE_CHARS MAX_PROFILE_FACTS MAX_INSTRUCTIONS",
    "tool calls": "core.chat.agent.tools:MAX_TOOL_ROUNDS MAX_CALLS_PER_ROUND",
    "a note that the model": "core.chat.agent.tools:_MAX_NOTE_CHARS",
    "an extraction": "core.llm.chat:_MAX_JSON_TOKENS",
    "an extracted name": "core.memory.learning.entities:MAX_NAME_CHARS",
    "an extracted fact": "core.memory.learning.resolution:_MAX_FACT_CHARS",
    "a web query": "core.chat.agent.web:_MAX_QUERY_CHARS",
    "web results": "core.chat.agent.web:_MAX_RESULTS _MAX_PAGE_CHARS",
    "the wait for a web": "core.chat.agent.web:_TIMEOUT_SECONDS",
    "a line on stdin": "bots.lines:MAX_LINE_CHARS",
    "the name in": "core.domain.accounts:MAX_NAME_CHARS",
    "IDs for MCP": "bots.mcp:MAX_IDS",
    "`.env`": "core.config.env_file:MAX_BYTES",
    "`WHILOM_TYPES_FILE`": "core.memory.learning.ontology:MAX_FILE_BYTES",
    "an HTTP request": "bots.slack.transport:MAX_REQUEST_BYTES",
}
"""By the words with which a row of the page begins."""


def in_the_code(where):
    module, names = where.split(":")
    values = {name: resolve_name(f"{module}:{name}") for name in names.split()}
    return [
        value / (10**6 if value % 10**6 == 0 else 2**20) if name.endswith(("_BYTES", "_PIXELS")) else value
        for name, value in values.items()
    ]


def test_the_page_states_each_limit_as_the_code_has_it():
    rows = re.findall(r"(?m)^\| (?!Input)(.+?) \| (.+?) \|", PAGE.read_text(encoding="utf-8"))
    stated = {
        max(filter(what.startswith, CONSTANTS), key=len): [int(n) for n in re.findall(r"\d+", most.replace(",", ""))]
        for what, most in rows
    }

    assert len(stated) == len(rows)
    assert stated == {row: in_the_code(where) for row, where in CONSTANTS.items()}


@pytest.mark.parametrize("command", ["", "/remember ", "/recall ", "/memory timezone "])
async def test_a_message_or_command_one_character_too_long_is_refused_by_its_limit(bot, model, command):
    assert "40,000 characters" in await bot.say(command.ljust(MAX_MESSAGE_CHARS + 1, "x"))
    assert (bot.texts(), model.calls) == ([], [])


async def test_too_many_ids_are_refused_and_unknown_ones_are_not_all_repeated(bot):
    await bot.say("/remember I like tea")
    ids = [f"m{number}" for number in range(1, MAX_IDS + 2)]

    assert "up to 500 IDs" in await bot.say(f"/forget {' '.join(ids)}")
    assert "m10, m11, … among" in await bot.say(f"/forget {' '.join(ids[:-1])}")
    assert bot.texts() == ["I like tea"]


async def test_a_file_that_is_cut_says_so_even_if_the_context_has_room(bot, model, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 10)

    assert "only the first" in await bot.say("read it", attachments=(bot.attach("a.txt", b"green tea, and quokkas"),))
    assert "green tea" in model.replies[0].prompt
    assert "quokkas" not in model.replies[0].prompt
