"""Read WhatsApp's exported chats. They are text, with dates, clocks and notices in the phone's own locale."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from core.memory.transfer import limits
from core.memory.transfer.contents import ImportFormat, ParseOptions, Skip
from core.memory.transfer.formats.base import Reader, Turn, Turns
from core.memory.transfer.formats.whatsapp_times import parse_clock, parse_days
from core.memory.transfer.sources import Source, first_lines

_MARK = "\u200e"
"""On iOS, this invisible mark starts a notice, a line with media, and whatever WhatsApp adds to a message."""
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"))
_CLEAN = _INVISIBLE | dict.fromkeys(map(ord, "\u202f\xa0"), " ")

_WORDS = r"[^\d\[\]:]{0,20}?"
_DATE = rf"(?P<date>\d{{1,4}}(?:[./년월年月-]{_MARK}? ?\d{{1,4}}){{2}})(?!\d)"
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.]| h )(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?P<after>{_WORDS})"
_STAMP = rf"{_MARK}*{_DATE}(?P<before>{_WORDS}){_CLOCK}"
_IOS = re.compile(rf"{_MARK}*\[{_STAMP}\] (?P<body>.*)")
_ANDROID = re.compile(rf"{_STAMP} [-–] (?P<body>.*)")
_OLD_IOS = re.compile(rf"{_STAMP}(?(second)|(?!)): (?P<body>.*)")
_TIME_FIRST = re.compile(rf"\[?(?P<before>){_CLOCK},? {_DATE}(?:\]| -) (?P<body>.*)")
"""Android in a few locales, and messages copied from WhatsApp Web."""
_PATTERNS = (_IOS, _ANDROID, _OLD_IOS, _TIME_FIRST)
_LOG_LEVEL = re.compile(r"\b(?:DEBUG|INFO|WARN|WARNING|ERROR)\b")

_SPEAKER = re.compile(r"(.{1,100}?):(?: |$)")
_ADDED_BY_WHATSAPP = re.compile(
    r"\A\S[^\n]{0,200}\.\w{2,5} \([^()\n]{0,20}"
    r"(?:attach|angehängt|adjunto|joint|allegato|anexad|bijgevoegd|terlampir|файл|첨부)[^()\n]{0,20}\)$"
    r"|\A(?:IMG|VID|PTT|AUD|STK|DOC)-\d{8}-WA\d+\S* \([^()\n]*\)$"
    r"|<[^<>:\n]{1,20}: [^<>\n]{1,200}\.\w{2,5} ?>\Z"
    r"|<[^<>\n]{0,30}(?:edit|bearbeitet|modifi|bewerkt|düzenlendi|изменено|수정|編集|编辑|編輯)[^<>\n]{0,20}>\Z"
    r"|\A<(?:[^\W\d]+(?: [^\W\d]+){1,5}|[^\x00-\x7f]{2,20})>$"
    r"|\A(?:null|(?:image|video|audio|sticker|GIF|document|Contact card) omitted)\Z"
    r"|\A[^\n]{1,200}\.\w{2,5} (?:• ?|(?:• \d+ \w+ )?document omitted)\Z",
    re.MULTILINE,
)
"""An attached file's name, the note that a message was edited, or the placeholder of media that was left out."""
_ANDROID_NOTICE = re.compile(
    r"(?:This message was deleted|You deleted this message|Missed (?:group )?(?:voice|video) call"
    r"|Waiting for this message(?:\. This may take a while)?|live location shared|Bu mesajı sildin|הודעה זו נמחקה"
    r"|You (?:received|sent) a view once message\. .*"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht|Se eliminó este mensaje|Eliminaste este mensaje"
    r"|Ce message a été supprimé|Vous avez supprimé ce message|(?:Essa m|Esta m|M)ensagem (?:foi )?apagada"
    r"|Questo messaggio è stato eliminato|Dit bericht is verwijderd|Bu mesaj silindi|삭제된 메시지입니다"
    r"|Данное сообщение удалено|Вы удалили данное сообщение|Это сообщение удалено|Este mensaje fue eliminado"
    r"|Messages and calls are end-to-end encrypted\. .*)\.?"
)
"""The notices that have a speaker's name, and on Android no mark."""


def _is_whatsapp(file: Source, head: str) -> bool:
    """Whether the text begins like WhatsApp's. Logs have the same shape, so ISO dates need a further sign."""
    lines = [line[0].translate(_CLEAN).strip() for line in first_lines(head)]
    pattern = _find_pattern(lines[:3])
    stamps = [stamp for line in lines if pattern and (stamp := pattern.fullmatch(line))]
    if not stamps or (len(stamps) == 1 and stamps[0].string != lines[0]):
        return False
    if _MARK in head or "end-to-end" in head or re.search("whatsapp|^_chat", file.path.name, re.IGNORECASE):
        return True
    first = stamps[0]
    # Tools for Signal write [2026-03-01, 09:30], where WhatsApp would add the seconds.
    has_own_shape = "," in first["before"] and (first.re is not _IOS or first["second"])
    is_iso = re.match(r"\d{4}-", first["date"]) and not has_own_shape
    speakers = [named[1] for stamp in stamps if (named := _SPEAKER.match(stamp["body"]))]
    return 2 * len(speakers) >= len(stamps) and not is_iso and not any(map(_LOG_LEVEL.search, speakers))


def _find_pattern(lines: Sequence[str]) -> re.Pattern[str] | None:
    return next((pattern for line in lines for pattern in _PATTERNS if pattern.fullmatch(line)), None)


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for file in files:
        with file.named_in_errors():
            first_places: dict[str, str] = {}
            for place, stamp, _ in _messages(file):
                if stamp:
                    first_places.setdefault(stamp["date"], place)
            days = parse_days(first_places, options.date_order)
            speakers: set[str] = set()
            for place, stamp, body in _messages(file):
                if stamp is None or (said := _split(stamp, body, speakers)) is None:
                    yield Skip.NOTICE
                else:
                    speakers.add(said[0])
                    sent = datetime.combine(days[stamp["date"]], parse_clock(place, stamp))
                    yield Turn(place, sent, *said, conversation=file.label)


def _messages(file: Source) -> Iterator[tuple[str, re.Match[str] | None, str]]:
    """Yield each message's location, dated line and body. A line without a date continues the last one, if any."""
    pattern, place, stamp, chars = None, "", None, 0
    lines: list[str] = []
    for number, line in file.lines():
        line = line if line.isascii() else line.translate(_CLEAN)
        # The first message decides the pattern, so that a pasted chat from another kind of phone stays text.
        pattern = pattern or _find_pattern([line.strip()])
        if pattern and (start := pattern.fullmatch(line.strip())):
            if stamp:
                yield place, stamp, "\n".join(lines)
            place, stamp, lines, chars = f"Line {number}", start, [start["body"]], 0
        elif stamp:
            lines.append(line.rstrip())
            limits.check_length(f"{place}: a message", chars := chars + len(line) + 1)
        elif line.strip():
            yield f"Line {number}", None, line
    if stamp:
        yield place, stamp, "\n".join(lines)


def _split(stamp: re.Match[str], body: str, speakers: set[str]) -> tuple[str, str] | None:
    """Return the speaker and their own words, or None for a notice."""
    named = _SPEAKER.match(stamp["body"])
    speaker = named[1] if named else body.partition(":")[0]
    # An odd quotation mark shows a notice such as: Ann changed the group name to "Trip: May".
    if (not named and speaker not in speakers) or len(re.findall('["“”„«»「」]', speaker)) % 2:
        return None
    text = body[len(speaker) + 1 :].strip()
    if stamp.re in (_IOS, _OLD_IOS):
        if stamp.string.startswith(_MARK):  # Media, whose caption comes before the second mark.
            text = text.partition(_MARK)[0]
        elif text.startswith(_MARK):
            return None
    text = _ADDED_BY_WHATSAPP.sub("", text.replace(_MARK, "")).strip()
    return None if _ANDROID_NOTICE.fullmatch(text) else (speaker.replace(_MARK, "").strip().removeprefix("~ "), text)


READER = Reader(ImportFormat.WHATSAPP, _read, matches_text=_is_whatsapp)
