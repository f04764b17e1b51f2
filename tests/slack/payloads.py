"""Message content in the shapes that Slack sends."""

from tests.slack.workspace import BOT_USER, TEAM, URL

MENTION = {"type": "user", "user_id": BOT_USER}


def run(text, **style):
    return {"type": "text", "text": text} | ({"style": style} if style else {})


def line(*elements, type="rich_text_section"):
    return {"type": type, "elements": [run(each) if isinstance(each, str) else each for each in elements]}


def rich_text(*lines):
    return {"type": "rich_text", "block_id": "a1B", "elements": list(lines)}


def typed(*elements):
    """The `blocks` of one line that was typed into Slack's composer."""
    return [rich_text(line(*elements))]


def plain(text):
    return {"type": "plain_text", "text": text, "emoji": True}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text, "verbatim": False}


def section(text, **more):
    return {"type": "section", "text": mrkdwn(text)} | more


def button(label):
    return {"type": "button", "text": plain(label), "value": "hidden-value", "action_id": "hidden-action"}


def pasted_table(*rows):
    cells = [[{"type": "raw_text", "text": cell} if isinstance(cell, str) else cell for cell in row] for row in rows]
    return {"id": 1, "fallback": "[no preview available]", "blocks": [{"type": "table", "rows": cells}]}


def shared(author, text, blocks=None, **more):
    original = {"team": TEAM, "channel": "C0SECRET", "ts": "1767225600.000100"}
    return {
        "id": 1,
        "is_share": True,
        "is_msg_unfurl": True,
        "from_url": f"{URL}archives/C0SECRET/p1767225600000100",
        "ts": original["ts"],
        "author_id": author.id,
        "author_name": author.name,
        "channel_id": "C0SECRET",
        "channel_name": "layoffs",
        "footer": "Posted in #layoffs",
        "text": text,
        "fallback": f"[January 1st, 2026 12:00 AM] {author.name}: {text}",
        "message_blocks": [original | {"message": {"blocks": typed(text) if blocks is None else blocks}}],
    } | more


def link_preview(url, title, text):
    site = {"service_name": "The Gazette", "from_url": url, "original_url": url}
    return site | {"id": 1, "title": title, "title_link": url, "text": text, "fallback": f"The Gazette: {title}"}


def through_app(name):
    """What Slack adds to a post that an app made with a person's own token."""
    return {
        "bot_id": "B0RELAY",
        "app_id": "A0RELAY",
        "bot_profile": {"id": "B0RELAY", "app_id": "A0RELAY", "name": name},
    }


def transcript(text, has_more=False):
    return {"status": "complete", "locale": "en-GB", "preview": {"content": text, "has_more": has_more}}


def voice_clip(slack, speaker, transcription, **more):
    about = {"user": speaker.id, "subtype": "slack_audio", "filetype": "m4a", "mimetype": "audio/mp4"}
    return slack.files.add("audio_message.m4a", b"\0\0\0\x1cftypM4A \0", transcription=transcription, **about | more)
