"""The system's fonts. Pillow has no font fallback, so each label gets the font that has most of its letters."""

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
_NO_SUCH_LETTER = "\U0010ffff"


@cache
def installed(candidates: tuple[tuple[str, int], ...]) -> list[tuple[str, int]]:
    """Pillow looks for each name in the font folders of Linux, macOS or Windows."""
    found = []
    for name, face in candidates:
        with suppress(OSError):
            found.append((str(ImageFont.truetype(name, index=face).path), face))
    return found


class Fonts:
    """For one picture: a FreeType face is not to be shared between threads."""

    def __init__(self) -> None:
        own = ImageFont.load_default(12)
        assert isinstance(own, FreeTypeFont)
        self._faces = [*(ImageFont.truetype(path, 12, face) for path, face in installed(FONT_CANDIDATES)), own]
        self._sized: dict[tuple[int, int], FreeTypeFont] = {}
        self._shapes: dict[tuple[int, str], bytes] = {}
        self.has_missing_glyphs = False
        """Whether a letter was asked for that the chosen font does not have."""

    def can_render(self, text: str) -> bool:
        return not any(map(str.isalnum, self._best(text)[1]))

    def fit(self, text: str, size: int) -> tuple[FreeTypeFont, str]:
        """The font for the text, and the text without the signs, such as emoji, that would come out as boxes."""
        text = " ".join(unicodedata.normalize("NFC", text).split())
        face, missing = self._best(text)
        self.has_missing_glyphs |= any(map(str.isalnum, missing))
        if (face, size) not in self._sized:
            self._sized[face, size] = self._faces[face].font_variant(size=size)
        kept = "".join(sign for sign in text if sign not in missing or sign.isalnum()).strip()
        return self._sized[face, size], kept or text

    def _best(self, text: str) -> tuple[int, set[str]]:
        tried = []
        for face in range(len(self._faces)):
            box = self._shape(face, _NO_SUCH_LETTER)
            tried.append((face, {sign for sign in set(text) - {" "} if self._shape(face, sign) == box}))
            if not tried[-1][1]:
                break
        return min(tried, key=lambda each: sum(map(str.isalnum, each[1])))

    def _shape(self, face: int, sign: str) -> bytes:
        if (face, sign) not in self._shapes:
            self._shapes[face, sign] = bytes(self._faces[face].getmask(sign))
        return self._shapes[face, sign]
