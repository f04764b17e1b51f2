import pytest

from core.domain.errors import SetupError
from core.ops.data_folder import restrict_permissions


def open_to_others(folder):
    return [path for path in [folder, *folder.rglob("*")] if path.lstat().st_mode & 0o077]


def test_a_folder_that_existed_and_all_that_is_put_into_it_are_the_owners_alone(installation):
    installation.data.mkdir(mode=0o755)
    installation.chat("I keep bees", WHILOM_EMBEDDING_MODEL="none")
    assert open_to_others(installation.data) == []

    for path in [installation.data, *installation.data.rglob("*")]:
        path.chmod(0o755)
    installation.recall("ann", "bees", WHILOM_EMBEDDING_MODEL="none")
    assert open_to_others(installation.data) == []


def test_neither_a_link_nor_a_folder_of_the_operators_is_followed(tmp_path):
    data, theirs = tmp_path / "home", tmp_path / "home/website/index.html"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    theirs.chmod(0o644)
    (data / "link").symlink_to(theirs)

    restrict_permissions(data)

    assert (data.stat().st_mode & 0o777, theirs.stat().st_mode & 0o777) == (0o700, 0o644)


def test_a_folder_that_all_users_share_is_refused_untouched(tmp_path):
    tmp_path.chmod(0o1777)

    with pytest.raises(SetupError, match=r"WHILOM_DATA_DIR.*a folder of its own"):
        restrict_permissions(tmp_path)
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777
