"""Requests for the models that the `connect` fixture opens."""

from langchain_core.messages import HumanMessage, SystemMessage

from tests.models.wire import TOOLS

HELLO = [SystemMessage("Be brief."), HumanMessage("hello")]
TOWN = [SystemMessage('Answer in JSON: {"town": ""}'), HumanMessage("The town is Busan")]


def ask(chat, prompt=HELLO, images=()):
    return chat.answer(prompt, TOOLS, 100, lambda _: None, images)
