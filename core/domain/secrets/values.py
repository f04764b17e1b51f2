"""Tell a secret from a word, a name, a placeholder or a piece of code."""

import re

type Span = tuple[int, int]

_CONTEXT_CHARS = 40
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{5}|(.)\1\1|q[^ul]|[jvz][^aeiouy]|[^aeiouyn][jqxz]|.{17}")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
PLACEHOLDER = re.compile(
    r"""^[<\[{(] | ^[$\#%][{(] | ^[\W_xX]*$ | x{6} | \.\.\. | …
    # A shell or template variable, or a YAML tag. A password can start with the same symbol, as `$unshine1` does.
    | ^[$%](?:[A-Z_]+|(?-i:[A-Z_]*\d?)|\w*(?:_|pass|pw|key|token|secret)[A-Z_]*\d?)%?$ | ^![A-Z_]+$
    | (?<![a-z\d])(?:your|example|placeholder|redacted)(?![a-z\d]) | [-_]here$ | ^change[-_]?me$""",
    re.VERBOSE | re.IGNORECASE,
)
_LOCATION = re.compile(
    r"^(?:~|\.\.?)?/[\w.-]+(?:/|$)|^[A-Z]:\\|://|^[\w.+-]+@[\w-]+\.[a-z]{2,}"
    r"|\.(?:txt|md|pem|key|json|ya?ml|env)$|\D\.com$"
)
_TECHNICAL_TERM = re.compile(
    r"""(?: (?:sha|aes|md|utf|base|rsa|[rhe]s|argon|pbkdf|rot|wpa|ed|secp|chacha|erc|bep|oauth|fido|ios|varchar|step|v)
            -?\d{1,5}(?:i?d|url|[kr]1)?
          | 1password | 2fa
          | [\d.]+-?(?:(?:bit|byte|char|character|digit|sec|second|min|minute|hr|hour|day|week|month|year|yr|time
                        |euro|dollar)s?|factor|ms|k?hz|[kmg]b|eur|usd|gbp|krw)
        )(?:[-/][a-z][\w-]*)?
    | (?![a-z]{4,}\d\d)[\w-]+-[a-z]+(?:ed|ing|ble|ive|ant|only|specific) | [\d.,]+[-+%][\d-]{0,5} | n/a""",
    re.VERBOSE | re.IGNORECASE,
)
CODE_WORD = re.compile(
    r"pass|passwd|password|pwd?|secrets?|tokens?|key|str|string|text|field|input|env|config|settings|value|var|hash"
    r"|creds?|credentials|auth|params?|args?|data|form|type"
)
_CALL_OR_INDEX = re.compile(r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*[(\[<](?!\d{4})(?:[\w$\"'.*)\]{]|$)")
_ATTRIBUTE = re.compile(r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+")
_DESCRIPTIVE_AFFIX = re.compile(
    r"""^(?:un|non|mis|dis|over|out|up|down|every|some|any)
    | (?:[^e]ed|[td]en|ing|[^aeiou]y|[ai]ble|ive|ous|ful|less|[^f]ish|ic|al|[ae]nt|ion|est|ness|ate|ete|ar
        |rror|ect|where|wards?|side|proof|text|case|day|night)$""",
    re.VERBOSE,
)
# Words that can end "my password is ...", including those that no affix gives away.
_ORDINARY_WORD_LIST = """
    above again alphanumeric alright anything anyway awesome bad below better blank bogus boolean broken busted bytes
    case char cleartext complex confusing correct crap default done dumb easier easy either elsewhere empty enough
    expired fake false fine forgotten garbage gibberish given gone good great hard here hidden history inaccurate
    inadequate incomplete incorrect inline insane insecure inside invalid junk kept known lame later long longer lost
    lowercase messy mine needed none nonsense nope nothing nowhere null number obscure obsolete okay online overdue
    overkill plain plaintext private random ready required reset right rubbish safe safer same secret secure sent
    separate shared short shorter shown silly simple somewhere stale stolen string strong stronger stupid sure taken
    thanks there today todo tomorrow trash tricky true unclear undefined unique unknown unsafe unset unsure uppercase
    varchar weak weaker weird whatever worse written wrong yours
"""
ORDINARY_WORDS = frozenset(_ORDINARY_WORD_LIST.split())


def is_random(value: str) -> bool:
    """Whether a long value is generated, and not a name made of words and numbers such as `sk-learn-pipeline-v2`."""
    if UUID.search(value):
        return True
    word_chars = noise_chars = piece_count = 0
    for chunk in re.findall(r"[A-Za-z\d]+", value):
        if len(chunk) <= 3 or (chunk.isdigit() and len(chunk) < 16):
            continue
        for piece in _PIECE.findall(chunk):
            piece_count += 1
            if len(piece) >= 3 and piece.isalpha() and not _UNPRONOUNCEABLE.search(piece.lower()):
                word_chars += len(piece)
            else:
                noise_chars += len(piece)
    has_short_pieces = piece_count >= 8 and word_chars + noise_chars <= 3 * piece_count
    return (
        has_short_pieces or (noise_chars >= 9 and 5 * noise_chars >= 2 * word_chars)
    ) and "xxxxxx" not in value.lower()


def is_scrambled(value: str) -> bool:
    """Whether letters and digits alternate more often than in a name, as in `a8f3k2m9` or `s3cr3t-k3y`."""
    changes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value))
    return changes >= (3 if value.isalnum() else 4)


def is_code(value: str, *, in_program: bool = False) -> bool:
    """Whether the value reads like code that holds a secret, such as `db_password` or `config.db.password`.

    `Password1` and `john.smith1` are valid code too, but a name with a digit is more often the secret itself.
    It counts as code only `in_program`, where a literal would have quotes.
    """
    if _CALL_OR_INDEX.match(value):
        return True
    has_digit = bool(re.search(r"\d", value))
    has_code_word = any(CODE_WORD.fullmatch(piece.lower()) for piece in _PIECE.findall(value))
    if re.search(r"\d\d", value):
        return False
    if _ATTRIBUTE.fullmatch(value):
        return in_program or has_code_word or not has_digit or value.count(".") > 1
    if re.fullmatch(r"[A-Z]+(?:_[A-Z\d]+)+", value):
        return True
    if not re.fullmatch(r"[*&@:]?[A-Za-z_][\w-]*", value) or (has_digit and not in_program):
        return False
    return has_code_word or bool(re.fullmatch(r"[a-z]+(?:[A-Z][a-z]+)+|[A-Za-z]*(?:_[A-Za-z]+)+", value))


def is_ordinary_word(word: str) -> bool:
    """Whether a word can end "the password is ..." without being the password: a description, a place or a name."""
    if word.istitle() or word.lower() in ORDINARY_WORDS:
        return True
    return (word.islower() or word.isupper()) and bool(_DESCRIPTIVE_AFFIX.search(word.lower()))


def is_reference(value: str) -> bool:
    """Whether the value stands in for a secret, or says where or how one is kept."""
    return bool(PLACEHOLDER.search(value) or _LOCATION.search(value) or _TECHNICAL_TERM.fullmatch(value))


def has_letters_and_digits(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def text_before(text: str, position: int) -> str:
    return text[max(0, position - _CONTEXT_CHARS) : position]


def text_after(text: str, position: int) -> str:
    return text[position : position + _CONTEXT_CHARS]
