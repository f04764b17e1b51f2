"""Find system fonts. Pillow has no font fallback, so each label uses the font that has most of its glyphs."""

import unicodedata
from contextlib import suppress
from functools import cache

from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont

FONT_CANDIDATES = (
    ("NotoSansCJK-Regular.ttc", 1),  # The collection's Korean face.
    ("NotoSansCJK-VF.ttc", 1),
    *((name, 0) for name in ("NotoSansKR-Regular.ttf", "NotoSansKR-Regular.otf", "NanumGothic.ttf")),
    *((name, 0) for name in ("AppleSDGothicNeo.ttc", "malgun.ttf", "DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")),
)
_MISSING_GLYPH_PROBE = "\U0010ffff"


@cache
def installed(candidates: tuple[tuple[str, int], ...]) -> list[tuple[str, int]]:
    """Return the path and face of each installed candidate. Pillow searches the system's font folders."""
    fonts = []
    for name, face in candidates:
        with suppress(OSError):
            fonts.append((str(ImageFont.truetype(name, index=face).path), face))
    return fonts


class Fonts:
    """The fonts for one picture. A FreeType face must not be shared between threads."""

    def __init__(self) -> None:
        builtin = ImageFont.load_default(12)
        assert isinstance(builtin, FreeTypeFont)
        self._faces = [*(ImageFont.truetype(path, 12, face) for path, face in installed(FONT_CANDIDATES)), builtin]
        self._sized: dict[tuple[int, int], FreeTypeFont] = {}
        self._bitmaps: dict[tuple[int, str], bytes] = {}
        self.has_missing_glyphs = False
        """Whether a label had a letter or digit that its font cannot draw."""

    def can_render(self, text: str) -> bool:
        return not any(map(str.isalnum, self._best_face(text)[1]))

    def fit(self, text: str, size: int) -> tuple[FreeTypeFont, str]:
        """Choose a font for the text. Also returns the text without symbols, such as emoji, that the font lacks."""
        text = " ".join(unicodedata.normalize("NFC", text).split())
        face, missing = self._best_face(text)
        self.has_missing_glyphs |= any(map(str.isalnum, missing))
        if (face, size) not in self._sized:
            self._sized[face, size] = self._faces[face].font_variant(size=size)
        kept = "".join(char for char in text if char not in missing or char.isalnum()).strip()
        return self._sized[face, size], kept or text

    def _best_face(self, text: str) -> tuple[int, set[str]]:
        candidates = []
        for face in range(len(self._faces)):
            placeholder = self._glyph_bitmap(face, _MISSING_GLYPH_PROBE)
            candidates.append(
                (face, {char for char in set(text) - {" "} if self._glyph_bitmap(face, char) == placeholder})
            )
            if not candidates[-1][1]:
                break
        return min(candidates, key=lambda candidate: sum(map(str.isalnum, candidate[1])))

    def _glyph_bitmap(self, face: int, char: str) -> bytes:
        if (face, char) not in self._bitmaps:
            self._bitmaps[face, char] = bytes(self._faces[face].getmask(char))
        return self._bitmaps[face, char]
