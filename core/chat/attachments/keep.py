"""Keep the content of files that a person asks to have remembered."""

import re
from collections.abc import Collection

from core.chat.attachments.reader import AttachmentContents
from core.chat.results import Result
from core.domain.memories import Origin, Scope
from core.memory.service import MemoryService

_FILE = r"(?:files?|doc(?:ument)?s?|pdfs?|attachments?|(?:spread)?sheets?|slides|deck|presentation|recording)"
_REQUEST = r"(?:^|[.!?,:]\s|\b(?:please|(?:can|could|will|would) you|and|then|also)\s)\s*"
_KEEP = rf"{_REQUEST}(?:remember|memori[sz]e|save|store|keep(?! (?:it|them|\w+ (?:short|brief|simple|private))\b)) "
_KOREAN_KEEP = r"[을를]? ?(?:좀 )?(?:기억|저장) ?해(?!\?|요\?)"
_NAMES_A_FILE = re.compile(
    rf"{_KEEP}(?:this|these|that|the|my)(?: attached)? {_FILE}\b|(?:파일|문서|자료){_KOREAN_KEEP}",
    re.IGNORECASE | re.MULTILINE,
)
_POINTS_AT_SOMETHING = re.compile(
    rf"{_KEEP}(?:this|these|it|them|that(?= for\b|,? please|[.!]?$))\b|(?:이거|이것|그거|내용|^){_KOREAN_KEEP}",
    re.IGNORECASE | re.MULTILINE,
)
_POLITE_ENDING = re.compile(r"(?:,? (?:please|for me|for later)| ?줘| ?둬| ?주세요)*\W*", re.IGNORECASE)


def asks_to_keep(text: str, *, has_files: bool) -> bool:
    """Whether an English or Korean message asks to keep its own files or, if it has none, the latest ones."""
    if _NAMES_A_FILE.search(text):
        return True
    match = _POINTS_AT_SOMETHING.search(text)
    # "Remember this: the code is 4711" is about its own words.
    return bool(match and (has_files or _POLITE_ENDING.fullmatch(text, match.end())))


async def keep_files(
    memory: MemoryService, scope: Scope, files: AttachmentContents, post: Origin, source_ids: Collection[int] = ()
) -> Result:
    """Store the texts of the files that came with `post`, and say which were kept and which could not be."""
    from core.memory.transfer.formats.documents import split_into_chunks

    notices = [*files.notices, Result("images_not_kept")] if files.images else files.notices
    if not files.texts:
        return Result("files_not_kept", notices=tuple(notices))
    passages = [(name, list(split_into_chunks(text))) for name, text in files.texts]
    ids = await memory.remember_files(scope, post, passages, source_ids)
    first, *others = (
        Result("file_kept", {"name": name, "id": id_}) for (name, _), id_ in zip(passages, ids, strict=True)
    )
    return Result(first.key, first.args, notices=(*others, Result(f"used_{scope.room.kind}"), *notices))
