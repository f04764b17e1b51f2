import stat

from tests.exports.helpers import lines
from tests.exports.test_damage import FILE
from tests.imports.files import transcript
from tests.support.disk import files_holding


def test_the_operator_imports_exports_and_erases_an_export_and_the_graph_follows(installation, embedded_graph):
    installation.env["WHILOM_EMBEDDING_MODEL"] = "none"
    done = installation.run("import", "-", "--user", "sam", input=FILE)
    assert "Added 2 messages as import i1" in done.stdout, done.stderr
    assert "Expect 0 model calls" in done.stdout
    assert any("journal" not in name for name in files_holding(installation.data, "User lives in Seoul"))
    file = installation.run("export", "--user", "Sam").stdout
    assert [line["text"] for line in lines(file, "fact")] == ["User lives in Seoul"]
    assert installation.run("erase", "--user", "sam", "--id", "i1", "--yes").returncode == 0
    assert files_holding(installation.data, "Seoul") == []
    refused = installation.run("export", "--user", "nobody")
    assert (refused.returncode, refused.stdout, "has not met" in refused.stderr) == (1, "", True)
    masked = installation.run("import", "-", "--user", "sam", input="My card is 4111 1111 1111 1111.")
    assert "is masked" in masked.stdout


def test_the_terminal_reads_a_path_and_writes_a_private_file_over_nothing(installation):
    installation.env |= {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_EMBEDDED_GRAPH": "false"}
    (installation.folder / "my talk.jsonl").write_text(transcript("Kim: I live in Seoul", "Lee: hi"))
    typed = ["/memory import lost.csv", r"/memory import my\ talk.jsonl --speaker Kim", "/memory import yes i1"]
    said = installation.chat(*typed, "/memory export", "/memory export")
    for words in ("lost.csv: No such file", "treating Kim in this transcript as you", "once an AI model is set up"):
        assert words in said
    files = sorted(installation.folder.glob("whilom-export-*"))
    assert len(files) == 2
    for file in files:
        assert f"I saved the file as {file}" in said
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert len(lines(file.read_bytes(), "message")) == 2
