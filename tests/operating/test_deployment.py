"""The files that run Whilom as a service, read by the programs that they are for, where those are installed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bots.cli.runner import CLOSING_SECONDS
from core import MAX_ERASURE_SECONDS
from core.config.settings import Settings
from tests.support.process import COMMAND

ROOT = Path(__file__).parents[2]
UNIT = (ROOT / "deploy/whilom.service").read_text()


def program(*choices):
    for command in choices:
        if shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode:
            return command
    return pytest.skip(f"{' '.join(choices[0])} is not installed")


def composed(folder, *options):
    shutil.copy(ROOT / "compose.yaml", folder)
    command = [
        *program(["docker", "compose", "version"], ["docker-compose", "version"])[:-1],
        *options,
        "config",
        "--format",
        "json",
    ]
    env = {name: os.environ[name] for name in ("PATH", "HOME")}
    return json.loads(subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True).stdout)["services"]


def test_compose_runs_whilom_alone_with_no_settings_and_a_way_to_the_host(tmp_path):
    services = composed(tmp_path)

    assert list(services) == ["whilom"]
    assert "host-gateway" in str(services["whilom"]["extra_hosts"])


def test_the_profiles_databases_have_no_password_of_their_own_and_no_published_port(tmp_path):
    services = composed(tmp_path, "--profile", "servers")

    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == ""
    assert services["neo4j"]["environment"]["NEO4J_AUTH"] == "neo4j/"
    assert not any("ports" in service for service in services.values())


def test_systemd_takes_the_unit(tmp_path):
    unit = tmp_path / "whilom.service"
    unit.write_text(UNIT.replace("/opt/whilom/bin/whilom", COMMAND))

    done = subprocess.run(
        [program(["systemd-analyze", "--version"])[0], "verify", unit], capture_output=True, text=True
    )

    assert done.returncode == 0
    assert "whilom.service" not in done.stderr


def test_both_supervisors_wait_longer_than_whilom_takes_to_stop():
    waits = re.findall(r"(?:TimeoutStopSec=|stop_grace_period: )(\d+)", UNIT + (ROOT / "compose.yaml").read_text())

    longest = Settings().whilom_stop_seconds + CLOSING_SECONDS + MAX_ERASURE_SECONDS
    assert [int(wait) > longest for wait in waits] == [True, True]
