"""The English and Korean words for times, each with its value."""

from core.domain.periods import word_table
from core.domain.reminders import LAST
from core.domain.when import NIGHT

COUNTS: dict[str, float] = word_table(
    {0.5: "half a|half an", 1: "a|an|one|한", 2: "two|a couple of|a couple|other|두", 3: "three|세", 4: "four|네"}
    | {5: "five|다섯|오", 6: "six|여섯", 7: "seven|일곱", 8: "eight|여덟", 9: "nine|아홉", 10: "ten|열|십"}
    | {11: "eleven|열한", 12: "twelve|열두", 15: "fifteen|십오", 20: "twenty|이십", 25: "twenty-five|twenty five"}
    | {30: "thirty|삼십", 40: "forty|사십", 45: "forty-five|forty five", 50: "fifty|오십", 60: "sixty", 90: "ninety"}
)
UNITS = word_table(
    {"second": "seconds|second|secs|sec|s|초", "minute": "minutes|minute|mins|min|m|분", "day": "days|day|d|일"}
    | {"hour": "hours|hour|hrs|hr|h|시간", "week": "weeks|week|wks|wk|w|주일|주"}
    | {"month": "months|month|mo|개월|달", "year": "years|year|yrs|yr|년"}
)
REPEATS = word_table(
    {("hour", 1): "hourly|매시간", ("day", 1): "daily|everyday|매일|날마다", ("week", 1): "weekly|매주"}
    | {("week", 2): "fortnightly|biweekly|격주|격주로", ("month", 1): "monthly|매달|매월", ("month", 3): "quarterly"}
    | {("year", 1): "yearly|annually|매년"}
)
WEEKDAYS = word_table(
    {(0,): "monday|mon|월요일|월욜", (1,): "tuesday|tues|tue|화요일|화욜", (2,): "wednesday|wed|수요일|수욜"}
    | {(3,): "thursday|thurs|thur|thu|목요일|목욜", (4,): "friday|fri|금요일|금욜"}
    | {(5,): "saturday|sat|토요일|토욜", (6,): "sunday|sun|일요일|일욜"}
    | {(0, 1, 2, 3, 4): "weekday|workday|working day|business day|평일", (5, 6): "weekend|주말"}
)
DAYS_AHEAD = word_table(
    {0: "today|오늘", 1: "tomorrow|tomorow|tommorow|tommorrow|tomoro|tmrw|tmr|tmw|내일|낼", 3: "글피"}
    | {2: "the day after tomorrow|day after tomorrow|모레|내일모레|내일 모레"}
)
KOREAN_DAYS = {"하루": 1, "이틀": 2, "사흘": 3, "나흘": 4, "일주일": 7, "열흘": 10, "보름": 15}
PERIODS_AHEAD = word_table({0: "this|이번", 1: "next|다음|담", 2: "다다음"})
PARTS_OF_DAY = word_table(
    {6: "새벽", 9: "morning|first thing|first thing in the morning|아침|오전", 12: "lunchtime|at lunch|점심|낮"}
    | {15: "afternoon|오후", NIGHT: "night|밤"}
    | {17: "eod|end of day|end of the day|the end of the day", 18: "evening|at dinner|저녁"}
)
POSITIONS = word_table(
    {1: "first|1st|첫째|첫", 2: "second|2nd|둘째", 3: "third|3rd|셋째", 4: "fourth|4th|넷째", LAST: "last|마지막"}
)
