"""What Slack would make of a message. Where its behaviour is unconfirmed, the worst is assumed."""

import html
import re
from functools import lru_cache

from markdown_it import MarkdownIt

from tests.slack.workspace import URL
from tests.support.bot import INTRODUCTION

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_render = lru_cache(maxsize=256)(_MARKDOWN.render)
_TAG = r"<@[UW]\w+|<!(?:channel|here|everyone|group|subteam)\b"
_BARE = r"(?<![a-zA-Z0-9])@(?:channel|here|everyone)(?![a-zA-Z0-9])"
_LINK = re.compile(r"https?://\w\S*|\b\w[\w-]*\.(?:com|org|net|example)\b")


def shown(arguments):
    """The words that a reader sees."""
    if "markdown_text" in arguments:
        markup = _render(arguments["markdown_text"])
        return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()
    if "blocks" in arguments:
        return "\n".join("".join(run["text"] for run in line).strip("\n") for line in lines(arguments["blocks"]))
    return html.unescape(arguments["text"])


def without_introduction(arguments):
    return shown(arguments).replace(shown({"markdown_text": INTRODUCTION}), "").strip()


def lines(blocks):
    """The runs of text in each section, whether plain or rich text."""
    for block in blocks:
        if block["type"] == "section":
            assert block["text"]["type"] == "plain_text", "mrkdwn would format people's text"
            yield [block["text"]]
        elif block["type"] == "rich_text_section":
            yield [{"text": f"<@{run.get('user_id')}>"} | run for run in block["elements"]]
        elif block["type"].startswith("rich_text"):
            yield from lines(block["elements"])


def controls(blocks):
    """Each button and menu, with the text beside or above it."""
    text = ""
    for block in blocks:
        if block["type"] == "actions":
            yield from ((control, text) for control in block["elements"])
        text = shown({"blocks": [block]})
        if "accessory" in block:
            yield block["accessory"], text


def labels(blocks):
    """The labels of the buttons."""
    return [control["text"]["text"] for control, _ in controls(blocks) if control["type"] == "button"]


def menus(blocks):
    """The labels of each menu's options."""
    found = [control for control, _ in controls(blocks) if control["type"] == "overflow"]
    return [[option["text"]["text"] for option in menu["options"]] for menu in found]


def links(blocks):
    return [run["url"] for line in lines(blocks) for run in line if run["type"] == "link"]


def pings(arguments):
    spellings = (arguments.get("markdown_text", ""), arguments.get("text", ""), shown(arguments))
    found = [ping for text in spellings for ping in re.findall(f"{_TAG}|{_BARE}", text)]
    return found + ["link_names"] * bool(arguments.get("link_names"))


def previews(arguments, *, can_switch_off):
    """The addresses that Slack would fetch."""
    markdown = arguments.get("markdown_text", "")
    images = re.findall(r'<img src="([^"]*)', _render(markdown))
    if can_switch_off and arguments.get("unfurl_links") is False and arguments.get("unfurl_media") is False:
        return images
    runs = [run for line in lines(arguments.get("blocks", [])) for run in line]
    prose = [run["text"] for run in runs if not run.get("style", {}).get("code")]
    markup = _render(markdown)
    prose += [html.unescape(re.sub(r"<code.*?</code>|<[^>]*>", " ", markup, flags=re.DOTALL))]
    foreign = [url for url in links(arguments.get("blocks", [])) if not url.startswith(URL)]
    linked = re.findall(r'<a href="([^"]*)', markup) + re.findall(r"https?://\w\S*", markdown)
    return images + foreign + linked + _LINK.findall(" ".join([arguments.get("text", ""), *prose]))
