"""Names and messages in the syntax of everything that they pass through. All of it has to stay text."""

import io
import json
import re
from contextlib import redirect_stdout
from unittest.mock import Mock

import falkordb.helpers
import pytest
from markdown_it import MarkdownIt

from bots.cli.memory import recall
from bots.cli.status import status
from bots.terminal import local_user
from core import Account
from core.chat import results
from core.chat.picture import drawing
from tests.exports.helpers import lines
from tests.support.bot import Bot, Gate
from tests.support.graph import Graph

SYNTAX = {
    "cypher": "\"}) DETACH DELETE n // ' `a` $group_id \\",
    "fulltext": '@name:{a|b} -c* ~d (e) "f _ AND OR NOT [1 TO 2]^3 /g/ %h%',
    "sql": "'); DELETE FROM messages; -- %_ :id ? %(x)s",
    "markdown": "**b** _i_ [a](b) ![c](d) <b>e</b> `f` ~~g~~ | &amp; #",
    "mrkdwn": "<!channel> <@U1> <https://a.test|b> *c* @everyone ||d||",
    "rich": "[bold red]a[/] [/nothing] :smile: $\\frac{a$",
    "format": "{0} {name.__class__} {{}} %s %d ${a} \\g<9> \\1",
    "terminal": "\x1b[2J \x1b]0;title\x07 \x9b31m a\u2028b \x85",
}
TEXTS = [f"{kind} {signs} end" for kind, signs in SYNTAX.items()]
ANN = Account("terminal", "ann")
UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028]")


def spaced(text):
    return " ".join(text.split())


def legible(text):
    return "".join(filter(str.isprintable, spaced(text)))


def takes_it_for_a_name(text):
    """A model that makes the whole text an entity, a relation and a fact."""
    fact = {"quote": text, "text": text, "relation": text, "object": text}
    return lambda call: json.dumps({"add": [fact], "entities": [{"name": text, "type": text}]})


def as_read(markdown):
    """The text that is neither styled, nor code, nor a link."""
    tokens = MarkdownIt("commonmark").enable(["strikethrough", "table"]).parse(markdown)
    return "\n".join(run.content for token in tokens for run in token.children or () if run.type == "text")


async def printed(command):
    with redirect_stdout(io.StringIO()) as screen:
        await command
    assert not UNPRINTABLE.search(screen.getvalue()), "terminal"
    return screen.getvalue()


async def follow(bot, model, texts):
    """Each is Ann's name for a while, her message, and the words of her commands."""
    for text in texts:
        # Once a message is learned, recall shows its fact in its place.
        gate = model.extraction = Gate(takes_it_for_a_name(text))

        async def say(typed, name=text):
            return await bot.say(typed, account=ANN, name=name)

        await say(text)
        assert text in bot.texts("said"), "stored"
        assert spaced(text) in as_read(await say(f"/recall {text}")), "listed"
        assert local_user.printable(spaced(text)) in await printed(recall(bot.settings, "ann", None, text, None, False))
        found = json.loads(await printed(recall(bot.settings, "ann", None, text, None, True)))
        assert text in [memory["text"] for memory in found["memories"]]
        gate.is_open = True
        await bot.learned()
        assert (legible(text),) in bot.rows("SELECT text FROM facts"), "learned"
        assert bot.rows("SELECT failure FROM jobs WHERE set_aside") == [], "learned"
        assert text in [item.text for item in await bot.assistant.suggest(ANN, text)], "suggested"
        for command in ("/memory", f"/memory timeline {text}", f"/forget {text}"):
            assert legible(text) in as_read(await say(command)), "listed"
        await say("/forget no")
        recalled = as_read(await say(f"/recall {text}"))
        assert spaced(text) in recalled or legible(text) in recalled, "listed"
        assert text.split()[1].replace("\x1b", "") in await printed(status(bot.settings, False))


@pytest.fixture
async def bot(tmp_path, model, graph_env, quick_retries):
    settings = {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none"}
    model.reply = lambda call: "Noted."
    async with Bot(tmp_path, **model.env, **graph_env, **settings) as running:
        yield running


async def test_syntax_stays_text_from_the_message_to_the_graph_the_export_and_the_picture(bot, model, monkeypatch):
    await bot.tell("I live in Oslo", who="bob")
    await follow(bot, model, TEXTS)
    learned = set(map(legible, TEXTS))

    async with Graph.open(bot.settings) as graph:
        assert (await graph.facts(ANN.key)).keys() == learned
        assert set((await graph.entities(ANN.key)).values()) == {"User", *learned}
        assert {body for _, body, _ in await graph.episodes(ANN.key)} == {f"User: {text}" for text in TEXTS}
        assert (await graph.facts("bob")).keys() == {"User lives in Oslo"}

    async def file_of(command):
        await bot.say(command, account=ANN, name=TEXTS[0])
        return list(bot.answers.values())[-1][0].file.content

    export = await file_of("/memory export")
    assert not UNPRINTABLE.search(export.decode())
    assert [line["text"] for line in lines(export, "message") if line["kind"] == "said"] == TEXTS
    assert [line["name"] for line in lines(export, "account")] == [TEXTS[0]]

    monkeypatch.setattr(drawing, "_text", Mock(wraps=drawing._text))
    assert (await file_of("/memory graph")).startswith(b"\x89PNG")
    written = [call.args[1].text for call in drawing._text.call_args_list]
    assert [text for text in learned if not any(label.startswith(text[:12]) for label in written)] == []


@pytest.mark.parametrize(
    ("kind", "guard", "broken", "caught"),
    [
        ("cypher", (falkordb.helpers, "quote_string"), lambda text: f'"{text}"', "learned"),
        ("markdown", (results, "_MARKUP"), re.compile("(?!)"), "listed"),
        ("terminal", (local_user, "_CONTROL_CHARS"), re.compile("(?!)"), "terminal"),
    ],
)
async def test_syntax_that_is_not_escaped_is_caught(bot, model, monkeypatch, kind, guard, broken, caught):
    if kind == "cypher" and bot.settings.neo4j_uri:
        pytest.skip("Neo4j's driver sends values apart from the query, so there is no quoting to break")
    monkeypatch.setattr(*guard, broken)

    with pytest.raises(AssertionError, match=f"^{caught}"):
        await follow(bot, model, [text for text in TEXTS if text.startswith(kind)])
