import pytest

import seqcrowd
from seqcrowd import InputError, SeqcrowdWarning
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents


def write(documents, votes, path):
    seqcrowd.write(Corpus.from_votes(documents, votes), path, format="brat")


def test_offsets_count_emoji_once_and_a_crlf_twice(consensus, tmp_path):
    seqcrowd.write(consensus, tmp_path, format="brat")
    for number, document in enumerate(consensus, 1):
        text = (tmp_path / f"doc{number:06}.txt").read_bytes().decode()
        lines = (tmp_path / f"doc{number:06}.ann").read_text("utf-8").splitlines()
        assert text == document.text
        assert [line.split("\t")[1:] for line in lines[::2]] == [
            [f"{span.label} {span.start} {span.end}", span.text] for span in document.spans
        ]
    assert "[entities]\nLOC\nORG\nPER\n" in (tmp_path / "annotation.conf").read_text()


def test_confidence_and_voters_are_a_note(split, tmp_path):
    seqcrowd.write(split, tmp_path, format="brat")
    note = f"confidence {split.span_confidence[0]:.7g}; marked by anna, bram"
    assert (tmp_path / "a.ann").read_text().splitlines()[1] == f"#1\tAnnotatorNotes T1\t{note}"


def test_a_span_across_a_line_end_has_fragments(tmp_path):
    documents = Documents.from_tokens([["Port", "Sable"]], ["a"], None, ["Port\r\nSable"], [[0, 6]])
    write(documents, [Vote(0, "anna", [(0, 2, "LOC")])], tmp_path)
    assert (tmp_path / "anna" / "a.ann").read_text() == "T1\tLOC 0 4;6 11\tPort Sable\n"
    assert [vote.spans for vote in seqcrowd.read(tmp_path).iter_votes()] == [[(0, 2, "LOC")]]


def test_names_that_are_paths_stay_in_the_folder_and_apart(tmp_path):
    ids = ["../up", "a/b", "a_b", "A_B", "..", "nul", "", "é" * 300]
    documents = Documents.from_tokens([[f"word{i}"] for i in range(len(ids))], ids)
    with pytest.warns(SeqcrowdWarning, match="cannot be file names"):
        write(documents, [Vote(i, "../anna", []) for i in range(len(ids))], tmp_path / "out")
    [folder] = (tmp_path / "out").iterdir()
    texts = list(tmp_path.rglob("*.txt"))
    assert {file.parent for file in texts} == {folder}
    assert len({file.name.lower() for file in texts}) == len(ids)


def test_labels_with_spaces(tmp_path):
    documents = Documents.from_tokens([["Oslo"]], ["a"])
    votes = [Vote(0, "anna", [(0, 1, "BIG CITY")]), Vote(0, "bram", [(0, 1, "BIG_CITY")])]
    with pytest.raises(InputError, match="differ only in white space"):
        write(documents, votes, tmp_path)
    with pytest.warns(SeqcrowdWarning, match="BIG CITY"):
        write(documents, votes[:1], tmp_path)
    assert (tmp_path / "anna" / "a.ann").read_text() == "T1\tBIG_CITY 0 4\tOslo\n"
