"""Tell a secret from a word, a name, a placeholder or a piece of code."""

import re

type Span = tuple[int, int]

_CONTEXT_CHARS = 40
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{5}|(.)\1\1|q[^ul]|[jvz][^aeiouy]|[^aeiouyn][jqxz]|.{17}")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
PLACEHOLDER = re.compile(
    r"""^[<\[{(]|^[$%]\(?[A-Za-z_][A-Za-z_]*\d?\b[)%]?$|^\$\d$|^[$\#%][{(]|^!\w+$|^[\W_xX]*$|x{6}|\.\.\.|…
    | (?<![a-z\d])(?:your|example|placeholder|redacted)(?![a-z\d]) | [-_]here$ | ^change[-_]?me$""",
    re.VERBOSE | re.IGNORECASE,
)
_LOCATION = re.compile(
    r"^(?:~|\.\.?)?/[\w.-]+(?:/|$)|^[A-Z]:\\|://|^[\w.+-]+@[\w-]+\.[a-z]{2,}|\.(?:txt|md|pem|key|json|ya?ml|env|com)$"
)
_TECHNICAL_TERM = re.compile(
    r"""(?: (?:sha|aes|md|utf|base|rsa|[rhe]s|argon|pbkdf|rot|wpa|ed|secp|chacha|erc|bep|oauth|fido|ios|varchar|step|v)
            -?\d{1,5}(?:i?d|url|[kr]1)?
          | 1password | 2fa
          | [\d.]+-?(?:(?:bit|byte|char|character|digit|hour|day|month|year|yr)s?|factor|ms|k?hz|[kmg]b)
        )(?:[-/][a-z][\w-]*)?
    | [\w-]+-[a-z]+(?:ed|ing|ble|ive|ant|only|specific) | [\d.,]+[-+%][\d-]{0,5} | n/a""",
    re.VERBOSE | re.IGNORECASE,
)
CODE_WORD = re.compile(
    r"pass|passwd|password|pwd?|secrets?|tokens?|key|str|string|text|field|input|env|config|settings|value|var|hash"
    r"|creds?|credentials|auth|params?|args?|data|form|type"
)


def is_random(value: str) -> bool:
    """Whether the value is generated, and not a name made of words and numbers such as `sk-learn-pipeline-v2`."""
    if UUID.search(value):
        return True
    in_words = in_noise = piece_count = 0
    for chunk in re.findall(r"[A-Za-z\d]+", value):
        if len(chunk) <= 3 or (chunk.isdigit() and len(chunk) < 16):
            continue
        for piece in _PIECE.findall(chunk):
            piece_count += 1
            if len(piece) >= 3 and piece.isalpha() and not _UNPRONOUNCEABLE.search(piece.lower()):
                in_words += len(piece)
            else:
                in_noise += len(piece)
    is_choppy = piece_count >= 8 and in_words + in_noise <= 3 * piece_count
    return (is_choppy or (in_noise >= 9 and 5 * in_noise >= 2 * in_words)) and "xxxxxx" not in value.lower()


def is_variable(value: str) -> bool:
    """Whether the value reads like code that holds a secret, such as `db_password` or `config.db.password`."""
    if re.match(r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:[(\[<](?:[\w$\"'.*)\]{]|$))", value):
        return True
    if re.fullmatch(r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+", value):
        return not re.search(r"\d\d$", value)
    if not re.fullmatch(r"[*&@:]?[A-Za-z_][\w-]*", value) or re.search(r"\d\d", value):
        return False
    has_code_word = any(CODE_WORD.fullmatch(piece.lower()) for piece in _PIECE.findall(value))
    return has_code_word or bool(re.fullmatch(r"[a-z]+(?:[A-Z][a-z]+)+|[A-Za-z]*(?:_[A-Za-z]+)+", value))


def is_not_the_secret_itself(value: str) -> bool:
    """Whether the value stands in for a secret, or says where or how one is kept."""
    return bool(PLACEHOLDER.search(value) or _LOCATION.search(value) or _TECHNICAL_TERM.fullmatch(value))


def has_letters_and_digits(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def text_before(text: str, position: int) -> str:
    return text[max(0, position - _CONTEXT_CHARS) : position]


def text_after(text: str, position: int) -> str:
    return text[position : position + _CONTEXT_CHARS]
