"""`whilom mcp`, through the official SDK's client."""

import re

from mcp import Client, StdioServerParameters

from tests.support.disk import files_holding
from tests.support.process import COMMAND
from tests.support.waiting import eventually


async def test_an_mcp_client_shares_one_persons_memory_with_a_running_bot(installation, model, embedded_graph):
    installation.env |= model.env
    chat = installation.start("chat", "--user", "bob")
    chat.ask("I live in Oslo")
    installation.chat("I live in Seoul", "I moved to Busan")
    server = StdioServerParameters(
        command=COMMAND, args=["mcp", "--user", "Ann"], env=installation.environment(), cwd=installation.folder
    )

    async with Client(server) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).content[0].text

        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert tools.keys() == {"recall", "remember", "timeline", "forget"}
        assert tools["forget"].destructive_hint
        found = await call("recall", query="where do I live?")
        assert "Busan" in found
        assert "Oslo" not in found
        assert "couldn't find any matching memories" in await call("recall", query="Busan", as_of="2020-01-01")
        assert re.search(r"Seoul \(\S+ to \S+\)\n.*Busan \(since", await call("timeline"))

        note = re.search(r"share (m\d+)", await call("remember", text="my editor is Zorblax"))[1]
        await eventually(lambda: installation.rows("SELECT 1 FROM facts WHERE text LIKE '%Zorblax'"))
        assert "my editor is Zorblax" in await call("recall", query="editor")
        # The agent's search, which `whilom recall` runs, gives a learned message's fact in its place.
        best = installation.recall("ann", "editor")[0]
        assert (best["text"], best["sources"]) == ("Ann has a editor named Zorblax", [note])
        assert "I couldn't find m1" in await call("forget", ids=["m1"])
        assert (await client.call_tool("forget", {"ids": ["everything"]})).is_error
        assert (await client.call_tool("forget", {"ids": [note] * 101})).is_error
        for tool, argument in (("recall", "query"), ("remember", "text"), ("timeline", "words")):
            assert "40,000 characters" in await call(tool, **{argument: "x" * 40_001})
        assert "Erased" in await call("forget", ids=[note])
        assert files_holding(installation.data, "Zorblax") == []

    assert "Oslo" in chat.ask("where do I live?")
