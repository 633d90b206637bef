import os
import stat

import pytest

from moportfolio.core.errors import InputError
from moportfolio.formats.atomic import validate_writable, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")


@pytest.fixture
def target(tmp_path):
    path = tmp_path / "front.json"
    path.write_text("old")
    return path


def test_content_changes_only_when_block_ends(target):
    with write_atomically(target) as temporary:
        temporary.write_text("new")
        assert temporary.suffix == ".json"
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(target.parent.iterdir()) == [target]


def test_write_creates_new_file(tmp_path):
    with write_atomically(str(tmp_path / "new.csv")) as temporary:
        temporary.write_text("new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("new.csv", "new")]


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_failed_write_preserves_old_file_and_leaves_no_temporary(target, raised, seen):
    with pytest.raises(seen), write_atomically(target) as temporary:
        temporary.write_text("half")
        raise raised
    assert target.read_text() == "old"
    assert list(target.parent.iterdir()) == [target]


@posix_only
def test_permissions_and_symbolic_links_survive(target):
    target.chmod(0o640)
    link = target.with_name("latest.json")
    link.symlink_to(target)
    with write_atomically(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_write_validates_directories(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        validate_writable(tmp_path)
    with pytest.raises(InputError, match="absent does not exist"):
        validate_writable(tmp_path / "absent" / "front.json")


def test_write_rejects_unwritable_path(target, monkeypatch):
    # Modes would not stop an administrator's account.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(InputError, match="read-only"):
        validate_writable(target)
    with pytest.raises(InputError, match="not writable"):
        validate_writable(target.with_name("other.json"))


@posix_only
def test_write_rejects_input_under_any_name(target):
    soft, hard = target.with_name("soft.json"), target.with_name("hard.json")
    soft.symlink_to(target)
    hard.hardlink_to(target)
    for path in (target, soft, hard):
        with pytest.raises(InputError, match="is an input file"):
            validate_writable(path, [target.with_name("absent.json"), target])


@posix_only
def test_write_never_replaces_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not an ordinary file"):
        validate_writable(tmp_path / "pipe")
