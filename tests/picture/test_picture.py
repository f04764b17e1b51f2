import io
import itertools
import threading

import pytest
from PIL import Image, ImageColor

from core.chat.picture import drawing, fonts
from core.chat.picture.layout import SCALE
from tests.picture.graphs import KOREAN, SMALL, large, teach
from tests.support.bot import GENERAL
from tests.support.servers import require

IN_A_ROOM = {"room": GENERAL, "can_whisper": False}


@pytest.fixture
def drawn(monkeypatch):
    """The boxes of the last picture."""
    boxes, arrange = [], drawing.lay_out

    def watched(*args):
        assert threading.current_thread() is not threading.main_thread()
        trees = arrange(*args)
        boxes[:] = [box for tree in trees for box in tree.with_descendants()]
        return trees

    monkeypatch.setattr(drawing, "lay_out", watched)
    return boxes


def words(boxes, role="entity"):
    return sorted(box.label.text for box in boxes if box.role == role)


def picture_of(bot):
    [result] = list(bot.answers.values())[-1]
    assert result.private
    return Image.open(io.BytesIO(result.file.content), formats=["PNG"])


async def test_each_fact_is_drawn_and_an_ended_one_is_faded(away, drawn):
    await teach(away, SMALL)
    assert "5 of 5" in await away.say("/memory graph")
    assert (words(drawn, "centre"), words(drawn)) == (["Ann"], ["Acme", "Busan", "Mina", "Seoul", "peanuts"])
    picture = picture_of(away)

    def darkest(name):
        [box] = [box for box in drawn if box.label.text == name]
        frame = (box.x, box.y - box.height / 2, box.x + box.width, box.y + box.height / 2)
        return picture.crop([edge / SCALE for edge in frame]).convert("L").getextrema()[0]

    assert darkest("Busan") < 60 < 120 < darkest("Seoul") < 190


@pytest.mark.parametrize("where", [{}, IN_A_ROOM], ids=["private", "room"])
async def test_at_500_facts_no_label_covers_another_or_leaves_the_picture(away, drawn, where):
    await teach(away, large(500))
    said = await away.say("/memory graph", **where)
    assert "64 of 500" in said
    assert "/memory graph WORDS" in said
    picture = picture_of(away)
    assert max(picture.size) < 2300
    assert 64 <= len(words(drawn)) <= 66
    assert {"knows", "owns", "works at"} <= set(words(drawn, "relation"))
    assert any(box.ended for box in drawn)
    for one, other in itertools.combinations(drawn, 2):
        beside = one.x + one.width <= other.x or other.x + other.width <= one.x
        assert beside or abs(one.y - other.y) >= (one.height + other.height) / 2
    edge = [picture.getpixel((x, y)) for x in (0, picture.width - 1) for y in range(picture.height)]
    assert set(edge) == {ImageColor.getrgb("white")}


async def test_a_graph_that_fits_is_drawn_whole_whatever_its_shape(away, drawn):
    chain = [(f"Step {n}:", f"LEADS_{n}", f"Step {n + 1}:") for n in range(30)]
    ring = [("User", "KNOWS", "Mina:"), ("Mina:", "KNOWS", "User"), ("Mina:", "ADMIRES", "Mina:")]
    await teach(away, [*chain, *ring, ("User", "IS_CALLED", "User"), ("User", "HAS", "x" * 900 + ":")])
    assert "35 of 35" in await away.say("/memory graph")
    assert sum(len(box.children) for box in drawn if box.role == "relation") == 35
    assert max(picture_of(away).size) < 2300


async def test_many_facts_of_one_kind_stand_on_both_sides(away, drawn):
    await teach(away, [("User", "PREFERS", f"tea {number}:") for number in range(100)])
    await away.say("/memory graph")
    assert (words(drawn, "more"), "tea 99" in words(drawn)) == (["+36 more"], True)
    assert picture_of(away).height < 1700


async def test_words_centre_the_picture_on_a_name_or_choose_facts(away, drawn):
    await teach(away, SMALL)
    await away.say('/memory graph "MINA"')
    assert (words(drawn, "centre"), words(drawn)) == (["Mina"], ["Ann", "peanuts"])
    await away.say("/memory graph lives")
    assert (words(drawn, "centre"), words(drawn)) == (["Ann"], ["Busan", "Seoul"])
    assert "couldn't find a matching name or fact" in await away.say("/memory graph quokka")
    assert "no facts to show" in await away.say("/memory graph", "bob")


async def test_a_room_sees_no_entitys_name_and_no_private_fact(away, drawn):
    await teach(away, [*SMALL, ("User", "KNOWS", "Dr Quokka:Person")], said_as={"Dr Quokka:Person": "a doctor"})
    await away.say(f"/memory private {away.fact_id('peanuts')}")
    await away.say("/memory graph", **IN_A_ROOM)
    assert "Ann knows a doctor" in words(drawn)
    shown = " ".join([*words(drawn), await away.say("/memory topics", **IN_A_ROOM)])
    assert ("Quokka" in shown, "peanuts" in shown, "doctor" in shown) == (False, False, True)
    assert "couldn't find a matching name" in await away.say("/memory graph Quokka", **IN_A_ROOM)
    assert "Dr Quokka" in await away.say("/memory topics")


async def test_korean_is_drawn_in_a_font_that_has_it(away, drawn):
    require("A Korean font", None if fonts.Fonts().can_render("한글") else "install Debian's fonts-noto-cjk")
    await teach(away, KOREAN)
    assert "글꼴" not in await away.say("/memory graph", locale="ko")
    assert {"김민아", "따뜻한 녹차"} <= set(words(drawn))
    assert "사는 곳" in words(drawn, "relation")
    [font] = {box.label.font for box in drawn if box.label.text == "김민아"}
    assert len({bytes(font.getmask(letter)) for letter in "김민아"}) == 3


async def test_without_a_font_the_picture_still_comes_and_the_reply_names_what_to_install(away, drawn, monkeypatch):
    monkeypatch.setattr(fonts, "FONT_CANDIDATES", ())
    await teach(away, SMALL)
    await teach(away, KOREAN, "bob")
    assert "fonts-noto-cjk" not in await away.say("/memory graph", locale="ko")
    assert "lives in" in words(drawn, "relation")
    assert "apt install fonts-noto-cjk" in await away.say("/memory graph", "bob")
    assert picture_of(away).width > 500
