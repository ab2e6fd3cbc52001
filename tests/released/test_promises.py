"""Programs written against commit 3d50a8c keep working, and what they stored still opens."""

import runpy
import shutil
from pathlib import Path

import pytest

from tests.released.interface import facts

HERE = Path(__file__).parent


def still_takes(old, new):
    """Say whether every call that the `old` parameters took is taken by the `new` ones."""
    old_positional, new_positional = (
        [word.rstrip("=") for word in words[: words.index("*")]] for words in (old, new)
    )
    keeps_positions = new_positional[: len(old_positional)] == old_positional
    names = {word.rstrip("=") for word in new}
    keeps_keywords = "**" in new or all(word.rstrip("=") in names for word in old if word != "**")
    required = {word for word in new if word[-1] not in "=*"}
    return keeps_positions and keeps_keywords and required <= set(old)


def test_a_changed_signature_is_noticed():
    assert still_takes(["a", "b=", "*", "c="], ["a", "b=", "c=", "*", "d="])
    assert not still_takes(["a", "b=", "*"], ["a", "x=", "b=", "*"])
    assert not still_takes(["a", "*", "c="], ["a", "*"])
    assert not still_takes(["a", "*", "c="], ["a", "*", "c"])


@pytest.mark.slow
def test_every_name_keyword_and_flag_remains():
    today = {(kind, name): words for kind, name, words in facts()}
    holds = {"call": still_takes, "tuple": list.__eq__}
    broken = []
    for line in (HERE / "interface.txt").read_text().splitlines():
        kind, name, *words = line.split()
        check = holds.get(kind, lambda old, new: set(old) <= set(new))
        if (kind, name) not in today or not check(words, today[kind, name]):
            broken.append((line, today.get((kind, name))))
    assert not broken


@pytest.mark.slow
def test_a_program_prints_what_it_did(tmp_path, monkeypatch, capsys):
    shutil.copytree(HERE.parent / "stored", tmp_path / "stored")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(HERE / "program.py"))
    assert capsys.readouterr().out.splitlines() == (HERE / "program.txt").read_text().splitlines()
