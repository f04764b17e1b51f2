"""The words that leave Whilom other than as text to a person or the model: in pictures, and in the log."""

import logging
from contextlib import contextmanager
from unittest.mock import patch

from PIL.ImageDraw import ImageDraw

from core.chat.picture import drawing


class Pictures:
    """Keeps each outline that is handed over to be drawn, and each text that the pen then writes."""

    def __init__(self):
        self.are_rendered = False
        """Rendering takes as long as ten other steps, and can only shorten the outline's words."""
        self._texts = []

    @contextmanager
    def watched(self):
        render, write = drawing.draw_picture, ImageDraw.text

        def draw(outline, *how):
            self._texts.append(repr(outline))
            return render(outline, *how) if self.are_rendered else drawing.Picture(b"", has_missing_glyphs=False)

        def text(pen, where, words, *how, **more):
            self._texts.append(words)
            write(pen, where, words, *how, **more)

        with patch.object(drawing, "draw_picture", draw), patch.object(ImageDraw, "text", text):
            yield

    def take(self):
        texts, self._texts = self._texts, []
        assert len(texts) > self.are_rendered, "the picture was made unseen"
        return " ".join(texts)


class Log(logging.Handler):
    """All that `WHILOM_LOG_LEVEL=debug` lets through, before the command line takes the arguments out of any line."""

    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append((record.levelno, self.format(record)))

    @contextmanager
    def watched(self):
        own = logging.getLogger("core")
        level = own.level
        own.setLevel(logging.DEBUG)
        logging.getLogger().addHandler(self)
        try:
            yield
        finally:
            logging.getLogger().removeHandler(self)
            own.setLevel(level)
