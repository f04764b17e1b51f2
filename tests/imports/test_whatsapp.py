from datetime import datetime

import pytest

from core import InputError
from tests.imports.files import read, texts


@pytest.mark.parametrize(
    ("stamp", "meant"),
    [
        ("25/03/26, 21:30 - ", "2026-03-25T21:30"),
        ("3/25/26, 9:30\u202fPM - ", "2026-03-25T21:30"),
        ("25/3/2026, 12:30 a.\xa0m. - ", "2026-03-25T00:30"),
        ("25.03.26, 9:30 abends - ", "2026-03-25T21:30"),
        ("25-03-2026 21:30 - ", "2026-03-25T21:30"),
        ("2026-03-25, 21 h 30 - ", "2026-03-25T21:30"),
        ("2026. 3. 25. 오후 9:30 - ", "2026-03-25T21:30"),
        ("2026-03-25, 9:30 p.m. - ", "2026-03-25T21:30"),
        ("٢٥\u200f/٣\u200f/٢٠٢٦، ٩:٣٠ م - ", "2026-03-25T21:30"),
        ("[25.3.2026 klo 21.30.05] ", "2026-03-25T21:30:05"),
        ("[2026/3/25 晚上9:30:05] ", "2026-03-25T21:30:05"),
        ("25.3.2026 klo 21.30.05 - ", "2026-03-25T21:30:05"),
        ("2026/3/25 中午11:30 - ", "2026-03-25T11:30"),
        ("2026/3/25 晚上12:30 - ", "2026-03-25T00:30"),
        ("25/3/26 9:30 de la noche - ", "2026-03-25T21:30"),
        ("25/03/26, 1:30 da noite - ", "2026-03-25T01:30"),
        ("25.03.26 г., 21:30 ч. - ", "2026-03-25T21:30"),
        ("2026년 3월 25일 오후 9:30 - ", "2026-03-25T21:30"),
        ("21:30, 25/03/2026 - ", "2026-03-25T21:30"),
        ("[9:30 PM, 3/25/2026] ", "2026-03-25T21:30"),
        ("25/03/16, 21:30:05: ", "2016-03-25T21:30:05"),
    ],
)
def test_whatsapp_is_read_in_the_phones_locale(stamp, meant):
    [entry] = read(f"{stamp}Ann: To buy: milk\n\nand eggs\n").entries
    assert (entry.time, entry.speaker, entry.text) == (datetime.fromisoformat(meant), "Ann", "To buy: milk\n\nand eggs")


def test_whatsapps_own_words_on_android_are_nobodys():
    lines = [
        'Ann changed the group name to "Trip: May"',
        "Ann さんがグループ「旅行: 5月」を作成しました",
        "Ann: Данное сообщение удалено",
        "Ann: <Medien ausgeschlossen>",
        "Ann: This message was deleted",
        "Ann: Waiting for this message. This may take a while.",
        "Ann: live location shared",
        "Ann: IMG-20260325-WA0001.jpg (file attached)\nOur view",
        "Ann: See you at 9 <This message was edited>",
        "Ann: <3",
    ]
    assert texts("".join(f"25/03/2026, 21:30 - {line}\n" for line in lines)) == ["Our view", "See you at 9", "<3"]


def test_a_document_sent_from_ios_is_no_message_with_or_without_the_invisible_marks():
    chat = (
        "[25/03/2026, 21:30:00] Ann: hi\n\u200e[25/03/2026, 21:31:00] Ann: a.pdf • \u200e3 pages \u200edocument omitted"
    )
    assert texts(chat) == texts(chat.replace("\u200e", "")) == ["hi"]


def test_whatsapps_date_order_comes_from_the_whole_chat_or_is_asked_for():
    def months(*dates, **choices):
        return [
            entry.time.month for entry in read("".join(f"{d}, 09:30 - Ann: hi\n" for d in dates), **choices).entries
        ]

    assert months("01/02/26", "01/13/26") == [1, 1]
    assert months("12/01/26", "01/02/26") == [1, 2]
    assert months("01/02/26", "01/03/26", date_order="dmy") == [2, 3]
    with pytest.raises(InputError, match=r"Line 1: the date 01/02/26 is ambiguous. Add --date-order dmy"):
        months("01/02/26", "01/03/26")
