"""doccano, beyond its samples."""

import json
import shutil

import pytest

import seqcrowd
from seqcrowd import SeqcrowdWarning
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, save


@pytest.fixture
def with_admin(samples, tmp_path):
    folder = shutil.copytree(samples / "doccano/all_documents", tmp_path / "export")
    shutil.copy(folder / "anna.jsonl", folder / "admin.jsonl")
    return folder


def test_doccanos_admin_can_be_left_out_and_blank_rows_draw_a_warning(with_admin, run):
    assert "--exclude admin" in run("convert", with_admin).err
    result = run("convert", with_admin, "--exclude", "admin")
    assert "admin" not in result.out
    assert "Warning: 3 answers without spans" in result.err


def test_an_admin_who_marked_nothing_is_left_out(with_admin):
    rows = map(json.loads, (with_admin / "admin.jsonl").read_text("utf-8").splitlines())
    save(with_admin / "admin.jsonl", [row | {"label": []} for row in rows])
    assert load(with_admin).corpus.annotators == ("anna", "bram", "chen")


@pytest.mark.parametrize(("empty", "n_votes"), [("vote", 12), ("unseen", 9)])
def test_the_user_can_say_what_blank_rows_mean(empty, n_votes, samples):
    corpus = seqcrowd.read(samples / "doccano/all_documents", empty=empty, strict=True)
    assert corpus.n_votes == n_votes


def test_a_shared_doccano_project_warns(tmp_path):
    path = save(tmp_path / "all.jsonl", [{"text": TEXT, "label": [[0, 4, "PER"]]}])
    with pytest.warns(SeqcrowdWarning, match="pools everyone's spans"):
        seqcrowd.read(path)
