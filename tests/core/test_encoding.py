"""Decoding a text file, however it was saved."""

import pytest

from core.domain.encoding import decode_text

TEXT = "name: 민지, café\r\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_with_or_without_a_byte_order_mark(mark, encoding):
    assert decode_text((mark + TEXT).encode(encoding)) == TEXT


def test_a_legacy_encoding_is_read_only_when_it_is_named():
    assert decode_text("café".encode("cp1252"), "cp1252") == "café"
    with pytest.raises(UnicodeDecodeError):
        decode_text("café".encode("cp1252"))


def test_a_byte_order_mark_overrules_the_named_encoding():
    assert decode_text(TEXT.encode("utf-16"), "cp949") == TEXT


@pytest.mark.parametrize("name", ["klingon", "base64", "undefined", "utf\0"])
def test_a_name_that_is_no_text_encoding_is_a_lookup_error(name):
    with pytest.raises(LookupError):
        decode_text(b"text", name)
