"""HTTP mode, OAuth installs, and removal."""

import asyncio
import json
import socket
import time

import httpx
import psutil
import pytest

from bots.slack.checks import check
from bots.slack.direct import route_to
from bots.slack.settings import SlackSettings
from core import Account, Result, SetupError
from core.chat.results import to_json
from core.storage.journal import jobs
from tests.slack.inside import Inside, reserved_port
from tests.slack.request_urls import signed
from tests.slack.server import LoopbackSlack
from tests.slack.workspace import BOT, BOT_USER, CLIENT_ID, CLIENT_SECRET, SIGNING_SECRET, TEAM
from tests.support.waiting import wait_until

OAUTH = {"SLACK_BOT_TOKEN": "", "SLACK_CLIENT_ID": CLIENT_ID, "SLACK_CLIENT_SECRET": CLIENT_SECRET}
OAUTH |= {"WHILOM_SLACK_TOKEN_KEY": "k" * 32}
HTTP = {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": SIGNING_SECRET}


@pytest.fixture
def public():
    with reserved_port() as port:
        yield {"WHILOM_SLACK_PORT": str(port), "WHILOM_SLACK_PUBLIC_URL": f"http://127.0.0.1:{port}"}


@pytest.fixture
def browser(public):
    with httpx.Client(base_url=public["WHILOM_SLACK_PUBLIC_URL"], trust_env=False, verify=False, timeout=60) as client:
        yield client


def consent(bot, browser, team):
    return bot.slack.oauth.allow(browser.get("/slack/install").headers["Location"], team)


def install(bot, browser, team):
    return browser.get(consent(bot, browser, team))


def removals(bot):
    return sorted(
        lane.split()[-1] for (lane,) in bot.installation.rows("SELECT lane FROM jobs WHERE lane LIKE 'removal%'")
    )


def acked(envelopes):
    assert envelopes
    wait_until(lambda: all(envelope.acked for envelope in envelopes))


def test_over_http_only_what_slack_signed_is_taken_in(start, public, browser, caplog):
    bot = start(**HTTP | public)
    slack, ann = bot.slack, bot.slack.member("Ann")
    assert "No AI model is set up" in bot.dm(ann, "I like tea").text
    [recalled] = bot.slash(ann, slack.channel(), "/recall tea")
    assert "I like tea" in bot.click(ann, recalled, "Why")[0].text
    assert "apps.connections.open" not in dict(slack.calls)

    challenge = json.dumps({"type": "url_verification", "challenge": "c1"})
    assert "c1" in browser.post("/slack/events", content=challenge, headers=signed(challenge)).text
    event = {"type": "message", "channel": slack.dm(ann).id, "channel_type": "im", "user": ann.id, "ts": "1.1"}
    body = json.dumps({"type": "event_callback", "team_id": TEAM, "event": event | {"text": "forged"}})
    for headers in ({}, signed(body, "another secret"), signed(body, age=400), signed(challenge)):
        assert browser.post("/slack/events", content=body, headers=headers).status_code == 401
    assert browser.post("/slack/events", content=b"{\xff").status_code == 401
    assert caplog.text.count("check SLACK_SIGNING_SECRET") == 1
    assert browser.post("/slack/events", data={"ssl_check": "1", "token": "t"}).status_code == 200
    assert browser.get("/slack/install").status_code == 404
    assert bot.stored(ann) == ["I like tea"]

    port = int(public["WHILOM_SLACK_PORT"])
    assert {c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == port} == {"127.0.0.1"}


def test_without_tokens_http_mode_is_not_told_to_set_the_token_of_socket_mode(installation, public):
    assert "Set SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET" in installation.run("run", **public).stderr


def test_a_port_that_is_taken_gets_one_line_with_the_fix(start, public):
    with socket.create_server(("127.0.0.1", int(public["WHILOM_SLACK_PORT"]))), pytest.raises(SetupError) as refusal:
        start(**HTTP | public)
    assert "Set WHILOM_SLACK_HOST and WHILOM_SLACK_PORT" in str(refusal.value)


@pytest.mark.parametrize("mode", [HTTP, {}], ids=["http", "socket"])
def test_two_workspaces_install_the_app_and_their_tokens_are_stored_encrypted(start, public, browser, mode):
    bot = start(**OAUTH | mode | public)
    slack = bot.slack
    ann, bob = slack.member("Ann", team="T0ONE"), slack.member("Bob", team="T0TWO")
    for member, drink in ((ann, "tea"), (bob, "coffee")):
        assert "is installed" in install(bot, browser, member.team).text
        assert bot.ask(member, slack.channel(team=member.team), f"{BOT} I drink {drink}")
    recalled = bot.dm(ann, "/recall drink")
    assert ("tea" in recalled.text, "coffee" in recalled.text) == (True, False)
    assert not bot.has_on_disk("xoxb")

    with pytest.raises(SetupError, match="WHILOM_SLACK_TOKEN_KEY is not the key"):
        bot.restart(WHILOM_SLACK_TOKEN_KEY="another " * 5)
    bot.start()
    assert "I drink tea" in bot.click(ann, recalled, "Why")[0].text
    assert "coffee" in bot.dm(bob, "/recall drink").text


def test_an_install_needs_its_own_browser_a_good_code_and_an_allowed_workspace(start, public, browser):
    bot = start(**OAUTH | HTTP | public, WHILOM_ALLOWED_SPACES="t0one, 112233445566778899")
    slack = bot.slack
    back = consent(bot, browser, "T0ONE")
    browser.cookies.clear()
    assert "another browser" in browser.get(back).text
    assert "another browser" in browser.get(consent(bot, browser, "T0ONE").replace("state=", "state=é")).text
    assert "cancelled" in browser.get(consent(bot, browser, "T0ONE").replace("code=", "error=")).text
    assert "couldn't finish" in browser.get(consent(bot, browser, "T0ONE").replace("code=", "code=x")).text
    assert install(bot, browser, "T0TWO").status_code == 403

    for team in ("T0ONE", "T0TWO"):
        stranger = slack.member("Sam", team=team)
        assert bot.hears(stranger, slack.dm(stranger), "hello") == []
    assert bot.installation.texts() == []
    assert [install(bot, browser, team).status_code for team in ("T0ONE", "T0TWO")] == [200, 403]


def test_removal_waits_for_its_grace_and_a_new_install_calls_it_off(start, public, browser):
    bot = start(**OAUTH | HTTP | public)
    slack = bot.slack
    slack.organisations |= {"T0ONE": "E0ORG", "T0TWO": "E0ORG"}
    for team in slack.organisations:
        install(bot, browser, team)
    acked(slack.tell({"type": "tokens_revoked", "tokens": {"oauth": ["U1"]}}, team="T0ONE"))
    acked([slack.event({"type": "app_uninstalled"}, "T0ONE", event_time=int(time.time()) - 600)])
    assert removals(bot) == []
    acked(slack.tell({"type": "tokens_revoked", "tokens": {"bot": [BOT_USER]}}, team="T0ONE"))
    assert removals(bot) == ["slack:T0ONE"]

    bot.stop()
    slack.tokens = dict.fromkeys(slack.tokens)
    bot.start()
    wait_until(lambda: removals(bot) == ["slack:E0ORG", "slack:T0ONE", "slack:T0TWO"])
    install(bot, browser, "T0TWO")
    assert removals(bot) == ["slack:T0ONE"]


@pytest.mark.sqlite_only
def test_uninstalling_erases_members_guests_and_outsiders_from_the_disk(start):
    bot = start(WHILOM_REMOVAL_GRACE_HOURS="0")
    slack = bot.slack
    bot.dm(slack.member("Ann"), "I like Marked1")
    bot.dm(slack.member("Gus", guest=True), "I like Marked2")
    bot.ask(slack.member("Olga", team="T0OTHER"), slack.channel(shared=True), f"{BOT} I like Marked3")
    assert bot.has_on_disk("Marked")
    acked(slack.uninstall())
    wait_until(lambda: not bot.has_on_disk("Marked"))


def test_a_member_keeps_their_memory_when_the_workspace_joins_an_organisation(start):
    bot = start()
    ann = bot.slack.member("Ann")
    bot.dm(ann, "I like tea")
    bot.slack.organisations[TEAM] = "E0ORG"
    assert "I like tea" in bot.dm(ann, "/recall tea").text
    assert bot.installation.rows("SELECT key FROM accounts") == [(f"slack:E0ORG:{ann.id}",)]


@pytest.mark.parametrize(("named", "mode"), [(TEAM, {}), ("E0ORG", {}), ("E0ORG", OAUTH)], ids=["team", "org", "oauth"])
def test_on_enterprise_grid_the_operator_gets_one_dm_under_either_id(tmp_path, public, browser, named, mode):
    with LoopbackSlack(**mode | public) as slack:
        slack.organisations[TEAM] = "E0ORG"
        olga = slack.member("Olga")
        account = Account("slack", f"{named}:{olga.id}")
        settings = SlackSettings.model_validate({name.lower(): value for name, value in slack.env.items() if value})
        with Inside(tmp_path, slack) as bot:
            if mode:
                install(bot, browser, TEAM)
            slack.fail("chat.postMessage", drop="after")
            outlet, address = route_to(settings, account)
            payload = {"id": "stall", "address": address, "locale": "", "notices": []}
            bot.write(jobs.add, outlet, "operator", 0, [payload | {"result": to_json(Result("slack_by_dm"))}])
            bot.settle()
        assert len(slack.posts(slack.dm(olga))) == 1
        assert "the app token works" in asyncio.run(check(settings, account))
        assert slack.violations == []
