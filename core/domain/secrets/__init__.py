"""Mask keys, passwords and card numbers before a text is stored or sent to a model.

Masking cannot be undone, so a value is masked only if it has a secret's form, or if the text plainly gives it as a
password or key. `benchmarks/masking.py` measures both kinds of error.
"""

# The maintained rule sets (Kingfisher, detect-secrets) are made for source files. On chat they miss a third or more
# of vendors' keys and nearly every password given in a sentence, and they slow start-up by half a second or more.

from core.domain.secrets import forms, labels
from core.domain.secrets.values import Span
from core.domain.text import make_storable

MASK = "[masked]"

_FINDERS = (
    forms.find_private_keys,
    forms.find_vendor_keys,
    forms.find_in_urls,
    forms.find_in_curl_commands,
    labels.find_labelled,
    forms.find_cards,
)
_MAX_PASSES = 4


def sanitize(text: str) -> str:
    """Make text from outside safe to store and to send to a model."""
    return mask_secrets(make_storable(text))


def mask_secrets(text: str) -> str:
    """Replace each secret with `MASK`, in time linear in the text's length. Masking the result changes nothing."""
    # A mask changes the context of its neighbours, which can uncover another secret.
    for _ in range(_MAX_PASSES):
        before = text
        for find in _FINDERS:
            text = _replace(text, sorted(find(text)))
        if text == before:
            break
    return text


def _replace(text: str, spans: list[Span]) -> str:
    """Replace sorted spans with `MASK`. Spans that overlap share one mask."""
    parts, position = [], 0
    for start, end in spans:
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])
