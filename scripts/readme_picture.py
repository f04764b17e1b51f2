"""Draw the README's picture from a real `whilom chat`, run with no model on a temporary data folder.

Run `.venv/bin/python scripts/readme_picture.py` after changing what the bot says.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from PIL import Image, ImageDraw, ImageFont

OUTPUT = Path(__file__).resolve().parents[1] / "docs" / "images" / "conversation.png"
USER = "Ann"

PANEL_WIDTH, MARGIN, LINE_HEIGHT, NAME_WIDTH = 860, 28, 40, 130
COLUMNS = 2
BACKGROUND, PANEL, TEXT, MUTED = "#e9ecf2", "#ffffff", "#1f2430", "#667085"
PERSON, BOT, CODE = "#0b6bcb", "#6d3fc0", "#b4235a"
# Pillow's built-in font makes the picture the same on every system.
FONT, TITLE_FONT = ImageFont.load_default(28), ImageFont.load_default(34)


@dataclass(frozen=True)
class Scene:
    title: str
    messages: tuple[str, ...]
    channel: str | None = None


@dataclass(frozen=True)
class Word:
    """A word with its colour, and its position within a panel's text."""

    x: float
    y: int
    text: str
    colour: str


SCENES = (
    Scene("1. Tell it something", ("My birthday is on 4 March.",)),
    Scene("2. Recall it at once", ("/recall birthday",)),
    Scene("3. It is not repeated in a channel", ("/recall birthday",), channel="general"),
    Scene("4. Erase it", ("/forget m1", "/recall birthday")),
)


def ask_whilom(message: str, channel: str | None, folder: str) -> str:
    """Send one message to `whilom chat` and return the reply. The caller's own settings are not passed on."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT") if name in os.environ}
    return subprocess.run(
        [sys.executable, "-m", "bots.cli", "chat", "--user", USER, *(["--room", channel] if channel else [])],
        input=message,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        cwd=folder,
        env=environment | {"WHILOM_DATA_DIR": str(Path(folder, "data"))},
        check=True,
    ).stdout


def coloured_paragraphs(markdown: str) -> list[list[tuple[str, str]]]:
    """Split Markdown into paragraphs of words. Code and emphasis are shown by colour."""
    paragraphs = []
    for block in MarkdownIt().parse(markdown):
        words, colour = [], TEXT
        for token in block.children or ():
            colour = {"em_open": MUTED, "em_close": TEXT}.get(token.type, colour)
            for word in re.findall(r"\S+\s*|\s+", token.content):
                words.append((word, CODE if token.type == "code_inline" else colour))
        if words:
            paragraphs.append(words)
    return paragraphs


def lay_out(turns: list[tuple[str, str]]) -> list[Word]:
    """Place each speaker's name, and wrap their text beside it."""
    placed, y = [], 0
    for speaker, markdown in turns:
        placed.append(Word(0, y, speaker, PERSON if speaker == USER else BOT))
        for paragraph in coloured_paragraphs(markdown):
            x: float = NAME_WIDTH
            for text, colour in paragraph:
                if x + FONT.getlength(text.rstrip()) > PANEL_WIDTH - 2 * MARGIN:
                    x, y = NAME_WIDTH, y + LINE_HEIGHT
                placed.append(Word(x, y, text, colour))
                x += FONT.getlength(text)
            y += LINE_HEIGHT * 5 // 4
    return placed


def draw_panel(scene: Scene, words: list[Word], text_height: int) -> Image.Image:
    header_height = LINE_HEIGHT + 2 * MARGIN
    panel = Image.new("RGB", (PANEL_WIDTH, header_height + text_height + 2 * MARGIN), BACKGROUND)
    draw = ImageDraw.Draw(panel)
    draw.rounded_rectangle((0, 0, *panel.size), radius=18, fill=PANEL)
    draw.text((MARGIN, header_height // 2), scene.title, TEXT, TITLE_FONT, anchor="lm")
    place = f"#{scene.channel}" if scene.channel else "DM"
    draw.text((PANEL_WIDTH - MARGIN, header_height // 2), place, MUTED, FONT, anchor="rm")
    draw.line((0, header_height, PANEL_WIDTH, header_height), BACKGROUND, width=2)
    for word in words:
        draw.text((MARGIN + word.x, header_height + MARGIN + word.y), word.text, word.colour, FONT)
    return panel


def draw_picture(layouts: list[list[Word]]) -> Image.Image:
    text_height = max(word.y for words in layouts for word in words) + LINE_HEIGHT
    panels = [draw_panel(scene, words, text_height) for scene, words in zip(SCENES, layouts, strict=True)]
    width, height = PANEL_WIDTH + MARGIN, panels[0].height + MARGIN
    picture = Image.new("RGB", (COLUMNS * width + MARGIN, len(panels) // COLUMNS * height + MARGIN), BACKGROUND)
    for number, panel in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        picture.paste(panel, (MARGIN + column * width, MARGIN + row * height))
    return picture


def main() -> None:
    layouts = []
    with tempfile.TemporaryDirectory() as folder:
        for scene in SCENES:
            turns = []
            for message in scene.messages:
                turns += [(USER, message), ("Whilom", ask_whilom(message, scene.channel, folder))]
            layouts.append(lay_out(turns))
    draw_picture(layouts).save(OUTPUT, optimize=True)
    print(f"Wrote {OUTPUT}")


if __name__ == "__main__":
    main()
