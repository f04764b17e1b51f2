"""Small files of each format."""

import io
import json
import zipfile

from core.memory import transfer

TRIP = [
    {"id": "m1", "conversation": "trip", "time": "2026-03-25T09:30:00", "speaker": "Ann", "text": "I live in Seoul."},
    {"id": "m2", "conversation": "trip", "time": "2026-03-25T09:31:00", "speaker": "Zoë", "text": "I like tea, 녹차!"},
    {"id": "m3", "conversation": "trip", "time": "2026-04-02T18:05:00", "speaker": "assistant", "text": 'Try "Kim".'},
]
TRIP_CSV = """id,conversation,time,speaker,text
m1,trip,2026-03-25T09:30:00,Ann,I live in Seoul.
m2,trip,2026-03-25T09:31:00,Zoë,"I like tea, 녹차!"
m3,trip,2026-04-02T18:05:00,assistant,"Try ""Kim""."
"""
NOON = 1772366400
"""2026-03-01 12:00 UTC"""


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def transcript(*turns):
    """From lines like "Ann: hello", a minute apart."""
    said = (turn.split(": ", 1) for turn in turns)
    return json_lines({"time": NOON + 60 * at, "speaker": who, "text": text} for at, (who, text) in enumerate(said))


def read(file, name="", **choices):
    return transfer.parse_file(file.encode() if isinstance(file, str) else file, transfer.ParseOptions(**choices), name)


def texts(file, name="", **choices):
    return [entry.text for entry in read(file, name, **choices).entries]


def node(parent, role, *parts, time=NOON, kind="text", **more):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": time, "content": content} | more}


def conversation(current, id="c1", **nodes):
    mapping = {"root": {"parent": None, "message": None}} | nodes
    return {"title": "Plans", "id": id, "create_time": NOON - 60, "mapping": mapping, "current_node": current}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


_CHATGPT = json.dumps([conversation("b", a=node("root", "user", "Seoul"), b=node("a", "assistant", "Seoul?"))])
EVERY_FORMAT = {
    "JSON Lines": json_lines(TRIP).encode(),
    "CSV": TRIP_CSV.encode(),
    "ChatGPT": _CHATGPT.encode(),
    "zip": zipped({"conversations.json": _CHATGPT}),
    "text": b"# Seoul\n\nA town.\n\nA big one.",
    "records": b'[{"town": "Seoul", "date": "2026-03-01"}, {"Seoul": [1, 2]}]',
}
