import pytest

from core import SettingsGroup
from core.config.settings import Settings, parse_listen_address
from core.domain.errors import SetupError


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, value):
        (tmp_path / ".env").write_text(f"{name}={value}\n")
        return getattr(Settings.load(), name.lower())

    return load


@pytest.mark.parametrize("written", ["1500000", "1,500,000", "1_500_000", "1 500 000", "1.5M", "1500 k"])
def test_a_limit_is_read_as_people_write_numbers(load, written):
    assert load("WHILOM_TOTAL_TOKENS_PER_DAY", written) == 1_500_000


@pytest.mark.parametrize("name", ["WHILOM_TOTAL_TOKENS_PER_DAY", "WHILOM_RETENTION_DAYS"])
def test_none_lifts_a_limit(load, name):
    assert load(name, "None") is None


@pytest.mark.parametrize(
    ("written", "address"),
    [("9000", ("127.0.0.1", 9000)), (":9000", ("127.0.0.1", 9000)), ("[::1]:80", ("::1", 80)), ("OFF", None)],
)
def test_monitoring_is_on_loopback_unless_a_host_is_named(load, written, address):
    assert parse_listen_address(load("WHILOM_MONITOR_ADDRESS", written)) == address


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("WHILOM_PERSON_TOKENS_PER_DAY", ["0", "-1", "1.500", "1,5", "many", "9" * 30]),
        ("WHILOM_ALLOWED_ROOMS", ["general", "'#general'", "C01,@ann", ","]),
        ("WHILOM_RETENTION_DAYS", ["0", "-3", "30d", "nan"]),
        ("WHILOM_OPERATOR", ["ann", "U02", "slack:U02"]),
        ("WHILOM_MONITOR_ADDRESS", ["localhost", "70000", "host:port"]),
        ("WHILOM_LOG_FORMAT", ["xml"]),
    ],
)
def test_a_value_that_could_be_misread_is_refused_by_name(load, name, values):
    for value in values:
        with pytest.raises(SetupError, match=f"^{name} is not valid"):
            load(name, value)


def test_only_loading_reads_the_environment_and_the_file(load, monkeypatch):
    monkeypatch.setenv("WHILOM_NAME", "Ada")

    assert load("WHILOM_PERSONA", "Be brief") == "Be brief"
    assert Settings.load().whilom_name == "Ada"
    for settings in (Settings(), Settings.model_validate({})):
        assert (settings.whilom_name, settings.whilom_persona) == ("Whilom", "")


def test_an_adapters_group_keeps_its_valid_settings_and_names_the_others(tmp_path, monkeypatch):
    class IrcSettings(SettingsGroup):
        irc_nick: str = "whilom"
        irc_port: int = 6697

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("Irc_Nick", " ada ")
    (tmp_path / ".env").write_text("IRC_NICK=bob\nIRC_PORT=high\n")

    settings, errors = IrcSettings.load_what_is_valid()

    assert (settings.irc_nick, settings.irc_port, list(errors)) == ("ada", 6697, ["IRC_PORT"])
