from pathlib import Path

import pytest

from seqcrowd.errors import InputError
from seqcrowd.storage.atomic import atomic_file, atomic_folder


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    (target := tmp_path / "out").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_file(target) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "earlier"


def test_a_link_and_the_permissions_survive(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with atomic_file(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_folder_is_replaced_only_if_nothing_in_it_is_lost(tmp_path):
    def write(text):
        with atomic_folder(tmp_path / "out") as folder:
            (folder / "ours").write_text(text)

    write("first")
    write("second")
    (tmp_path / "out" / "theirs").touch()
    with pytest.raises(InputError, match="theirs"):
        write("third")
    assert (tmp_path / "out" / "ours").read_text() == "second"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_working_folder_is_written_into_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with atomic_folder(".") as folder:
        (folder / "inner").mkdir()
        (folder / "inner" / "ours").write_text("new")
    assert Path("inner", "ours").read_text() == "new"
