"""A build backend that needs no package, so that toy projects install at once and offline."""

import os
import time
import tomllib
import zipfile
from pathlib import Path


def write_wheel(folder, name, version, files, requires=()):
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: dev"]
    files = files | {
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {each}" for each in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    filename = f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(Path(folder, filename), "w") as wheel:
        for path, text in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, text)
    return filename


def compile_as_told():
    leftover = Path("half-written.o")
    if leftover.exists():
        raise SystemExit("half-written.o: file truncated")
    home = Path(os.environ["HOME"])
    with (home / "compiles").open("a") as compiles:
        print(os.nice(0), file=compiles)
    if os.environ.get("TOY_COMPILE") == "fails":
        raise SystemExit("gcc: out of memory")
    if os.environ.get("TOY_COMPILE") == "waits":
        leftover.touch()
        (home / "compiling").touch()
        for _ in range(2400):
            if (home / "finish").exists():
                break
            time.sleep(0.05)
        leftover.unlink()


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    description = tomllib.loads(Path("pyproject.toml").read_text())
    project = description["project"]
    if project["name"] == "falkordblite":
        compile_as_told()
    files = description["tool"]["files"]
    tools = [f"{name}; extra == 'dev'" for name in project["optional-dependencies"]["dev"]]
    return write_wheel(wheel_directory, project["name"], project["version"], files, project["dependencies"] + tools)


build_editable = build_wheel
