"""The `whilom` command. Each subcommand imports its libraries when it runs, so that `--help` needs none."""

from bots.cli.app import app


def main() -> None:
    app(prog_name="whilom")
