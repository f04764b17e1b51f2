"""Peak memory and processor time of `whilom import` for a generated ChatGPT export, at several sizes."""

import argparse
import json
import random
import tempfile
import uuid
import zipfile
from pathlib import Path

from benchmarks.memory import settings_for
from benchmarks.scale import do_import, in_new_process

_TURNS = 20
_WORDS = {"user": 30, "assistant": 250}
_VOCABULARY = 20_000


def conversation(rng: random.Random, words: list[str], started: int) -> dict[str, object]:
    mapping: dict[str, object] = {}
    parent = None
    for turn in range(_TURNS):
        key, role = str(uuid.UUID(int=rng.getrandbits(128))), "assistant" if turn % 2 else "user"
        message = {
            "id": key,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": started + turn + 0.5,
            "content": {"content_type": "text", "parts": [" ".join(rng.choices(words, k=_WORDS[role]))]},
            "status": "finished_successfully",
            "metadata": {"request_id": key, "citations": [], "finish_details": {"type": "stop"}},
            "recipient": "all",
        }
        mapping[key], parent = {"id": key, "message": message, "parent": parent}, key
    return {"title": "A chat", "create_time": started, "mapping": mapping, "current_node": parent, "id": parent}


def write_export(path: Path, megabytes: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 9))) for _ in range(_VOCABULARY)]
    written, started = 0, 1_700_000_000
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while written < megabytes * 2**20:
            started += 600
            written += file.write(f"{',' if written else '['}{json.dumps(conversation(rng, words, started))}".encode())
        file.write(b"]")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_import", description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=(100, 1024), help="The sizes, unpacked.")
    parser.add_argument("--embedding", default="none", metavar="MODEL")
    options = parser.parse_args()
    results = []
    for size in options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            write_export(file := Path(folder) / "export.zip", size)
            results.append(in_new_process(do_import, settings_for(folder, options.embedding), "person", file))
    print(f"{'MB unpacked':20}{''.join(f'{size:10}' for size in options.megabytes)}{'ratio':>8}")
    for name, first in results[0].items():
        print(f"{name:20}{''.join(f'{result[name]:10.1f}' for result in results)}{results[-1][name] / first:8.1f}")


if __name__ == "__main__":
    main()
