"""The rates and sizes that Slack allows."""

import re

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

from tests.slack import screen

_A_MINUTE = {
    20: "chat.startStream chat.stopStream reactions.remove usergroups.list users.list",
    50: "agents.sessions.setStatus apps.connections.open chat.delete chat.update conversations.history "
    "conversations.info conversations.open conversations.replies reactions.add users.conversations",
    100: "assistant.threads.setSuggestedPrompts auth.test chat.appendStream chat.postEphemeral conversations.members "
    "files.completeUploadExternal files.getUploadURLExternal files.info oauth.v2.access users.info views.publish",
}
RATES = {method: (calls, 60) for calls, methods in _A_MINUTE.items() for method in methods.split()}
"""Calls, and the seconds in which they may be made."""
RATES["chat.postMessage"] = (5, 5)  # By channel: one a second, in bursts.


class ApiError(Exception):
    pass


class Violation(ApiError):
    """An error that a correct bot never gets."""


class RateLimited(Exception):
    pass


def _units(text):
    return len(text.encode("utf-16-le")) // 2


def check_content(arguments):
    if "markdown_text" in arguments and ("text" in arguments or "blocks" in arguments):
        raise Violation("markdown_text_conflict")
    if not (arguments.get("markdown_text") or arguments.get("text") or "").strip():
        raise Violation("no_text")
    if _units(arguments.get("markdown_text", "")) > 12_000:
        raise Violation("msg_too_long")
    blocks = arguments.get("blocks", [])
    if len(arguments.get("text", "")) > (4_000 if blocks else 40_000):
        raise Violation("msg_too_long")
    _check_blocks(blocks, 50)
    if sum(_units(run["text"]) for section in screen.lines(blocks) for run in section) > 13_200:
        raise Violation("msg_blocks_too_long")


def check_manifest(manifest):
    about, features = manifest["display_information"], manifest["features"]
    assert len(about["name"]) <= 35
    assert len(about["description"]) <= 140
    assert re.fullmatch(r"[\w .-]{1,80}", features["bot_user"]["display_name"], re.ASCII), "no username can be made"
    assert all(len(each["name"]) <= 24 and len(each["description"]) <= 50 for each in features["shortcuts"])
    assert all(len(each["command"]) <= 32 and each["description"] for each in features["slash_commands"])


def check_view(view):
    _check_blocks(view["blocks"], 100)
    _check_model(View(**view))


def _check_blocks(blocks, max_blocks):
    sections = list(screen.lines(blocks))
    if len(blocks) > max_blocks or not all(section and all(run["text"] for run in section) for section in sections):
        raise Violation("invalid_blocks")
    for block in blocks:
        ids = [element.get("action_id") for element in block.get("elements", [])]
        if block.get("elements") == [] or (block["type"] == "actions" and len(set(ids)) < len(ids)):
            raise Violation("invalid_blocks")
        _check_model(Block.parse(block))
    for control, _ in screen.controls(blocks):
        if control["type"] == "overflow":
            _check_menu(control)


def _check_menu(menu):
    """Slack's reference gives no minimum number of options. Some client libraries require two, so two is assumed."""
    options = menu["options"]
    values = {option["value"] for option in options}
    if not 2 <= len(options) <= 5 or len(values) < len(options) or len(menu["action_id"]) > 255:
        raise Violation("invalid_blocks")
    for option in options:
        label = option["text"]
        if label["type"] != "plain_text" or not 1 <= len(label["text"]) <= 75 or len(option["value"]) > 150:
            raise Violation("invalid_blocks")


def _check_model(model):
    """The SDK's models know the lengths of labels and values, and the number of buttons in a row."""
    try:
        model.to_dict()
    except (SlackObjectFormationError, AttributeError) as error:
        raise Violation(f"invalid_blocks: {error}") from None
