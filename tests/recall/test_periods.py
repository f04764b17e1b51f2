from datetime import date

import pytest

from core.domain.dates import parse_as_of
from core.domain.errors import InputError
from core.domain.periods import find_periods

WEDNESDAY = date(2026, 6, 17)


@pytest.mark.parametrize(
    ("phrases", "first", "last"),
    [
        ("yesterday|Last night|어제|昨日|昨天|on Tuesday|last Tues|a day ago", "2026-06-16", "2026-06-16"),
        ("the day before yesterday|그저께|2 days ago|2일 전에|이번 주 월요일", "2026-06-15", "2026-06-15"),
        ("last week|지난주에|저번 주|先週|上周|a week ago|일주일 전", "2026-06-08", "2026-06-14"),
        ("last weekend|지난 주말", "2026-06-13", "2026-06-14"),
        ("last Wednesday|지난주 수요일", "2026-06-10", "2026-06-10"),
        ("in the past week|the last 7 days|최근 7일 동안", "2026-06-10", "2026-06-17"),
        ("in March|last March|Mar 2026|3월에|올해 3월|3月|three months ago", "2026-03-01", "2026-03-31"),
        ("in December|작년 12월|December of last year|2025년 12월", "2025-12-01", "2025-12-31"),
        ("8 May, 2023|May 8th 2023|2023-05-08|2023년 5월 8일|the 8th of may 2023", "2023-05-08", "2023-05-08"),
        ("last year|in 2025|작년에|去年", "2025-01-01", "2025-12-31"),
        ("last summer|summer 2025|작년 여름", "2025-06-01", "2025-08-31"),
        ("next month|다음 달|来月", "2026-07-01", "2026-07-31"),
        ("29 February", "2024-02-29", "2024-02-29"),
    ],
)
def test_a_period_is_read_however_it_is_named(phrases, first, last):
    for phrase in phrases.split("|"):
        found = [
            (str(each.first), str(each.last)) for each in find_periods(phrase, WEDNESDAY)[0] if each.is_most_likely
        ]
        assert found == [(first, last)], phrase


@pytest.mark.parametrize(
    "text", ["may I march?", "ask April", "2026-13-45", "9999-12-31", "room 2023", "13월", "the last word"]
)
def test_what_only_looks_like_a_date_is_none(text):
    assert find_periods(text, WEDNESDAY) == ([], text)


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("2026-03-01", "2026-03-01T23:59:59+09:00"),
        (" 1 March 2026", "2026-03-01T23:59:59+09:00"),
        ("25/03/2026", "2026-03-25T23:59:59+09:00"),
        ("2026년 3월 1일", "2026-03-01T23:59:59+09:00"),
        ("March 2026", "2026-03-31T23:59:59+09:00"),
        ("2026-03-01 00:00", "2026-03-01T00:00:00+09:00"),
        ("2026-03-01 09.30", "2026-03-01T09:30:00+09:00"),
        ("2026-03-01T09:30Z", "2026-03-01T09:30:00+00:00"),
    ],
)
def test_a_plain_date_means_the_end_of_that_day_in_the_persons_zone(written, moment):
    assert parse_as_of(written, "Asia/Seoul", "--as-of").isoformat(timespec="seconds") == moment


@pytest.mark.parametrize(("written", "cause"), [("soon", "cannot be read"), ("", "cannot"), ("3/4/2026", "ambiguous")])
def test_a_date_that_cannot_be_read_is_refused_with_an_example(written, cause):
    with pytest.raises(InputError, match=f"--as-of: .*{cause}.* like 2026-03-01"):
        parse_as_of(written, "UTC", "--as-of")
