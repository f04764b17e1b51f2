"""The subcommands and their options.

Each imports the core only when it runs, so that `--help` and usage errors do not wait for it.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(
    help="A Slack and Discord bot that remembers each person. Settings come from the environment, then from .env.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing Rich would take a third of the time of `--help`.
    context_settings={"help_option_names": ["-h", "--help"]},
)

_USER_HELP = "A terminal user's name, or an account such as slack:T01:U02, discord:123 or telegram:7."
_ENV_HELP = "env:NAME reads it from that environment variable."
User = Annotated[str, typer.Option(metavar="NAME", help=_USER_HELP)]
UserOrLogin = Annotated[str | None, typer.Option(metavar="NAME", help=f"{_USER_HELP} Default: your login name.")]
Room = Annotated[str | None, typer.Option(metavar="NAME", help="A channel of this name, instead of a DM.")]
_Format = Literal[
    "transcript",
    "text",
    "records",
    "chatgpt",
    "claude",
    "gemini",
    "aistudio",
    "whatsapp",
    "telegram",
    "messenger",
    "discord",
    "discord-csv",
    "discord-package",
    "slack",
    "mem0",
]


class Platform(StrEnum):
    SLACK = "slack"
    DISCORD = "discord"


class PlatformToSetUp(StrEnum):
    SLACK = "slack"
    DISCORD = "discord"
    NONE = "none"


class Role(StrEnum):
    ALL = "all"
    BOTS = "bots"
    LEARNER = "learner"


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"whilom {version('whilom')}")
        raise typer.Exit


@app.callback()
def global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(
    provider: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as openai, anthropic, gemini or ollama; other for any other server."),
    ] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Default: the provider's usual one.")] = None,
    api_key: Annotated[str | None, typer.Option(metavar="KEY", help=f"The provider's key. {_ENV_HELP}")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: an inexpensive one.")] = None,
    platform: Annotated[
        list[PlatformToSetUp] | None,
        typer.Option(case_sensitive=False, help="Can be repeated. Default: those whose tokens are given."),
    ] = None,
    slack_app_token: Annotated[str | None, typer.Option(metavar="TOKEN", help=f"xapp-... {_ENV_HELP}")] = None,
    slack_bot_token: Annotated[str | None, typer.Option(metavar="TOKEN", help=f"xoxb-... {_ENV_HELP}")] = None,
    discord_token: Annotated[str | None, typer.Option(metavar="TOKEN", help=f"The bot's token. {_ENV_HELP}")] = None,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, even in a terminal.")] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the links.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Save keys and tokens without trying them.")] = False,
) -> None:
    """Choose a model and platforms. Each key and token is tried, and saved in .env."""
    from bots.cli import runner
    from bots.cli.init import init
    from bots.cli.init.session import Session

    options = {
        "openai_base_url": base_url,
        "openai_api_key": api_key,
        "whilom_model": model,
        "slack_app_token": slack_app_token,
        "slack_bot_token": slack_bot_token,
        "discord_token": discord_token,
    }
    with runner.as_command():
        session = Session(options, prompts=not no_input, checks=not no_check, opens_links=not no_browser)
        init(session, provider, [choice.value for choice in platform or []])


@app.command()
def run(
    role: Annotated[
        Role, typer.Option(case_sensitive=False, help="Do only one of the two jobs in this process.")
    ] = Role.ALL,
) -> None:
    """Serve every platform that has tokens, and the learner."""
    from bots.cli import runner, serve

    if role is Role.LEARNER:
        runner.execute(serve.run_learner, log_level="info")
    else:
        runner.execute(lambda settings: serve.run_platforms(settings, learns=role is Role.ALL), log_level="info")


@app.command()
def chat(
    user: UserOrLogin = None,
    room: Room = None,
    moderator: Annotated[bool, typer.Option("--moderator", help="Act as a moderator of the room.")] = False,
) -> None:
    """Talk with the bot here. In a pipe: one message or /command a line, and the replies on stdout."""
    from bots.cli import runner, serve

    runner.execute(lambda settings: serve.chat(settings, user, room, moderator))


@app.command()
def learn(
    retry: Annotated[bool, typer.Option("--retry", help="Also retry the exchanges that were set aside.")] = False,
) -> None:
    """Learn all waiting messages now. Exits with 1 if some are left."""
    from bots.cli import maintenance, runner

    runner.execute(lambda settings: maintenance.learn(settings, retry))


@app.command("import")
def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A chat export, a transcript (JSON Lines or CSV) or documents: a file, zip or folder, or - for stdin.",
        ),
    ],
    user: Annotated[str | None, typer.Option(metavar="NAME", help=f"Into a person's memory. {_USER_HELP}")] = None,
    room: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Into a room's memory: a terminal room's name, slack:T01:C02 or discord:123."
        ),
    ] = None,
    space: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A Slack or Discord export into the rooms of terminal, slack:T01 or discord:123."
        ),
    ] = None,
    declared_open: Annotated[
        bool, typer.Option("--open", help="Everyone could read the rooms whose kind the file does not give.")
    ] = False,
    speaker: Annotated[str | None, typer.Option(metavar="NAME", help="The speaker who is the person.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(case_sensitive=False, help="How to read 01/02/2026.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252, if it is not Unicode.")] = None,
    format: Annotated[
        _Format | None,
        typer.Option(case_sensitive=False, help="Default: recognised by content."),
    ] = None,
    link: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another account in an export that is the same person.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the counts and the cost; store nothing.")] = False,
) -> None:
    """Import a history or a document for a person or for rooms. Importing it again creates no duplicates."""
    if (user is None) == (room is None and space is None):
        raise typer.BadParameter("give --user for a person's memory, or else --room or --space.")
    if (link and user is None) or (declared_open and user is not None):
        raise typer.BadParameter("--link goes with --user, and --open with --room or --space.")
    from bots.cli import import_export, import_rooms, runner
    from core import ImportFormat, ParseOptions, RoomTarget

    options = ParseOptions(
        speaker, date_order=date_order, encoding=encoding, format=ImportFormat(format) if format else None
    )
    if user is None:
        # The target is made inside the command, so that an invalid one is reported like any other error.
        runner.execute(
            lambda settings: import_rooms.import_to_rooms(
                settings, file, RoomTarget(room, space, declared_open), options, dry_run
            )
        )
    else:
        runner.execute(lambda settings: import_export.import_file(settings, file, user, options, dry_run, link or []))


@app.command()
def export(user: User) -> None:
    """Print a person's whole memory. `whilom import` reads this format."""
    from bots.cli import import_export, runner

    runner.execute(lambda settings: import_export.export(settings, user))


@app.command()
def recall(
    user: UserOrLogin = None,
    query: Annotated[list[str] | None, typer.Argument(help="Without it: one query on each line of stdin.")] = None,
    room: Room = None,
    budget: Annotated[int | None, typer.Option(metavar="CHARS", min=1, help="Maximum total length.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON for each query.")] = False,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="What was true and said by the end of that day.")
    ] = None,
) -> None:
    """Show what the agent would recall, best first."""
    from bots.cli import memory, runner

    text = " ".join(query) if query else None
    runner.execute(lambda settings: memory.recall(settings, user, room, text, budget, as_json, as_of))


@app.command()
def erase(
    user: User,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="A memory or an import. Without any: the whole person."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    keep_notes: Annotated[
        bool, typer.Option("--keep-notes", help="Keep the channel notes that the person wrote, without their name.")
    ] = False,
    even_if_unknown: Annotated[
        bool,
        typer.Option(
            "--even-if-unknown", help="Accept a person who is not stored, to keep their past messages out of rooms."
        ),
    ] = False,
) -> None:
    """Erase memories, or a whole person, from the disk."""
    from bots.cli import memory, runner

    runner.execute(lambda settings: memory.erase(settings, user, ids or [], yes, keep_notes, even_if_unknown))


@app.command()
def backup(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Copy the whole journal into one file. The bot can keep running."""
    from bots.cli import maintenance, runner

    runner.execute(
        lambda settings: maintenance.backup(settings, file),
        error_if_stopped="The backup was stopped before it had finished. Run it again.",
    )


@app.command()
def restore(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Read a backup into an empty installation. Its graph is then built, on any kind of database."""
    from bots.cli import maintenance, runner

    runner.execute(
        lambda settings: maintenance.restore(settings, file),
        error_if_stopped="The restore was stopped. Run it again, or `whilom rebuild` if the messages were restored.",
    )


@app.command()
def rebuild(
    relearn: Annotated[
        bool, typer.Option("--relearn", help="Have the model extract every fact again. Corrections are kept.")
    ] = False,
) -> None:
    """Rebuild the graph and the indexes from the journal. It needs no chat model. Run it again to resume."""
    from bots.cli import maintenance, runner

    runner.execute(lambda settings: maintenance.rebuild(settings, relearn))


@app.command()
def doctor() -> None:
    """Check the settings, tokens, models, databases, disk and backlog. Changes nothing; exits with 1 on a failure."""
    from bots.cli import doctor, runner

    runner.execute(lambda _: doctor.doctor(), reads_settings=False)


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="As one JSON object.")] = False) -> None:
    """Show the people, the tokens spent and the backlog. People are listed with their ids."""
    from bots.cli import runner, status

    runner.execute(lambda settings: status.status(settings, as_json))


@app.command()
def mcp(user: User) -> None:
    """Serve one person's memory by MCP. An editor or a desktop assistant connects over stdio."""
    from bots.cli import runner, serve

    runner.execute(lambda settings: serve.mcp(settings, user))


@app.command()
def manifest(
    platform: Annotated[Platform | None, typer.Argument(case_sensitive=False, help="Default: both.")] = None,
) -> None:
    """Print Slack's app manifest, or Discord's invite URL."""
    from bots.cli import manifest, runner

    runner.execute(lambda _: manifest.show(platform))
