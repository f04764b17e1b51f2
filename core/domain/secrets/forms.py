"""Find secrets by their form alone: private keys, vendors' keys, credentials in URLs, and card numbers."""

import re
from collections.abc import Iterator

from core.domain.secrets.values import PLACEHOLDER, Span, is_random, text_before

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----(?=(?:\s|\\[rn])*+(?:[\w+/]{16}|Proc-Type|Version|Comment))"
    r"(?:(?:(?!-----).)*+-----END [A-Z0-9 ]{0,60}-----|(?:(?:\s|\\[rn])*+(?:[\w+/=]{16,}+|[\w+/=]++$|[\w-]+: .*?$))*+)",
    re.DOTALL | re.MULTILINE | re.ASCII,
)
# Every vendor's key has 16 such characters in a row and prose rarely does, so most texts skip the slower patterns.
_LONG_RUN = re.compile(r"[\w-]{16}", re.ASCII)
_EXACT_FORM = re.compile(
    r"""(?<![A-Za-z\d_-])(?:
          AKIA[A-Z\d]{16}\b | ASIA(?=[A-Z]*[2-7])[A-Z2-7]{16}\b                 # AWS
        | AIza[\w-]{35,} | ya29\.[\w.-]{20,}[\w-] | 1//0[\w-]{40,}              # Google
        | [\w~.]{3}\dQ~[\w~.-]{30,}[\w~-]                                       # Microsoft Entra
        | gh[pousr]_[A-Za-z\d]{36,} | glpat-(?=[a-z-]*[A-Z])[\w-]{20,}(?:\.\w+)*  # GitHub, GitLab
        | SG\.[\w-]{16,}\.[\w-]{16,} | [\da-f]{32}-us\d\d?\b | key-[\da-f]{32}\b  # SendGrid, Mailchimp, Mailgun
        | re_[A-Za-z\d]{8}_(?=[a-z]*[A-Z\d])[A-Za-z\d]{24}\b                    # Resend
        | (?:SK|dapi)[\da-f]{32}\b | pat[A-Za-z\d]{14}\.[\da-f]{64}             # Twilio, Databricks, Airtable
        | [A-Za-z\d]{14}\.atlasv1\.[\w=-]{40,} | ATATT3[\w=-]{40,}              # Terraform, Atlassian
        | EAA[A-Za-z\d]{60,} | AAAAAAAAAAAAAAAAAAAAA[\w%]{60,}                  # Meta, X
        | eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*){1,3}(?<!\.)                     # JSON Web Token
        | (?=(?:[A-Za-z_.-]{1,70}\d+){2})[MNO][\w-]{22,30}\.[\w-]{6}\.[\w-]{27,}  # Discord
        | (?:bot)?\d{8,10}:AA[\w-]{30,}                                         # Telegram
    )""",
    re.VERBOSE | re.ASCII,
)
# Ordinary names start with these prefixes too, so the rest of the value must be random.
_PREFIXED = re.compile(
    r"""(?<![A-Za-z\d_-])(?:
          (?:npm|hf|r8|fw|rnd|nfp|sbp|phx|ntn|xai|pplx|pul|jina|rubygems|gh[pousr])[-_](?=[A-Za-z\d]{20})
        | (?: (?:[cg]|pc)?sk | [rp]k_(?:live|test) | nvapi | tvly | lsv2 | gl(?:pat|ptt|rt|dt|sa|c) | pypi(?=-Ag)
            | do[opr]_v1 | fo1 | tskey | whsec | shp(?:at|ca|pa|ss) | sq0(?:atp|csp) | xkeysib | xsmtpsib | figd
            | sntry[su] | xox[a-z](?:\.xox[a-z])? | xapp | GOCSPX | HRKU | PMAK | NRAK | AGE-SECRET-KEY
            # Many vendors spell out what the string is: github_pat_, lin_api_, sb_secret_.
            | (?:[a-z\d]{2,12}_(?:api|key|token|tkn|pw)) | (?:[a-z\d]{2,12}_)?(?:pat|secret|sk)
          )[-_]
        # An unlisted vendor's key. The ids that APIs give to objects are shorter, or in one case.
        | (?!cs_)[A-Za-z]{2,8}(?:_[a-z\d]{1,8})?_(?=[A-Za-z\d]{36})(?=[a-z\d]{0,35}[A-Z])(?=[A-Z\d]{0,35}[a-z])
        | hv[sbr]\. | dp\.(?:pt|st|ct|sa)\.(?:\w{1,35}\.)? | sl\.(?:u\.)?(?=[\w-]{100}) | sk\.(?=eyJ)
        ) (?P<body>[\w-]{18,}+(?:[.+/][\w-]{16,}+)*+=*+)""",
    re.VERBOSE | re.ASCII,
)
_IN_URL = re.compile(
    r"""(?:hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/)(?P<webhook>[\w/-]{20,})
    | [?&](?:sig|X-Amz-Signature|X-Goog-Signature)=(?P<signature>[\w%+/=]{40,})
    | ://[^\s:/@]{0,100}:(?P<password>[^\s/]{1,200})(?=@[\w\[])""",
    re.VERBOSE | re.ASCII,
)
_CURL_USER = re.compile(r"""curl\s[^\n]{0,200}?(?<=\s)(?:-u|--user)\s["']?[^\s:]{1,100}:([^\s"']{1,200})""")

_DIGIT_RUN = re.compile(r"(?<![\dA-Za-z/=_])(?<!\d[.,])\d++(?:[ \u00a0-]{1,2}\d++)*+", re.ASCII)
_DIGIT_GROUP = re.compile(r"\d+")
_CARD_CANDIDATE = re.compile(r"(?<!\d)(?=[2-69]\d{3}(?:\D{0,2}\d){9})(?:(?:\d{6}|\d{4})\D{1,2}){0,4}\d+")
_ISSUERS = re.compile(r"(?:4\d{12}|4\d{18}|(?:4\d|5[0-8]|2[2-7]|35|6\d|94)\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{15,17})")
_OTHER_NUMBER_LABEL = re.compile(
    r"""(?:\b(?:order|invoice|tracking|ticket|serial|reference|ref|booking|transaction|barcode|ean|imei|ports|id)|_id
        |주문|송장|예약|바코드)(?:[ ]?(?:number|no|id|code|is|was|번호|[은는])|[\s.:\#"'])*$|\+$""",
    re.VERBOSE | re.IGNORECASE,
)
_CARD_IN_CLAUSE = re.compile(r"(?:\b(?:card|visa|mastercard|amex)\b|카드)[^.,;\n]*$", re.IGNORECASE)


def find_private_keys(text: str) -> Iterator[Span]:
    return (match.span() for match in _PRIVATE_KEY.finditer(text))


def find_vendor_keys(text: str) -> Iterator[Span]:
    if _LONG_RUN.search(text):
        yield from (match.span() for match in _EXACT_FORM.finditer(text) if "xxxxxx" not in match[0].lower())
        yield from (match.span() for match in _PREFIXED.finditer(text) if is_random(match["body"]))


def find_in_urls(text: str) -> Iterator[Span]:
    for match in _IN_URL.finditer(text) if "/" in text else ():
        part = match.lastgroup or 0
        if _is_login_password(match[part]) if part == "password" else is_random(match[part]):
            yield match.span(part)


def find_in_curl_commands(text: str) -> Iterator[Span]:
    return (match.span(1) for match in _CURL_USER.finditer(text) if _is_login_password(match[1]))


def _is_login_password(value: str) -> bool:
    is_generic = re.fullmatch(r"(?:my|db)?[_-]?(?:pass|password|passwd|pwd?|secret|token)", value, re.IGNORECASE)
    return not (is_generic or PLACEHOLDER.search(value))


def find_cards(text: str) -> Iterator[Span]:
    """Find card numbers. An expiry date may follow one, so each sequence of groups in a run of digits is tried."""
    for run in _DIGIT_RUN.finditer(text):
        position = run.start()
        while candidate := _CARD_CANDIDATE.search(text, position, run.end()):
            # One in ten other numbers has a valid check digit too.
            before = text_before(text, run.start())
            if _OTHER_NUMBER_LABEL.search(before) and not _CARD_IN_CLAUSE.search(before):
                break
            groups = list(_DIGIT_GROUP.finditer(text, *candidate.span()))
            position = groups[0].end()
            while groups and not _is_card("".join(group[0] for group in groups)):
                groups.pop()
            if groups:
                position = groups[-1].end()
                yield candidate.start(), position


def _is_card(digits: str) -> bool:
    """Whether the digits have an issuer's prefix and length, and pass the Luhn check."""
    if not _ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
