"""brat, MTurk and SageMaker, beyond their samples."""

import csv
import io
import json
from pathlib import Path

import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, outcome, save

CASES = Path(__file__).parents[2] / "cases"


@pytest.mark.parametrize("name", ["crlf_counts_one", "crlf_counts_two"])
@pytest.mark.parametrize(
    ("policy", "places"),
    [
        ("split", ["LOC North", "LOC South Tarnby", "LOC Tarnby"]),
        ("envelope", ["LOC North and South Tarnby", "LOC South Tarnby"]),
    ],
)
def test_brat_with_either_count_of_crlf(name, policy, places, samples):
    found, counts = outcome(samples / f"extras/brat/{name}.ann", discontinuous=policy)
    assert found == {(0, "brat"): [*places, "PER Ivo Renn"]}
    assert counts.get("SHIFTED") == (1 if name.endswith("one") else None)


def test_discontinuous_spans_can_be_refused(samples):
    with pytest.raises(InputError, match="5-27 is discontinuous"):
        seqcrowd.read(samples / "extras/brat", discontinuous="refuse")


def test_fragments_around_a_line_break_are_one_span(tmp_path):
    save(tmp_path / "ann/d.txt", "Velt\nLabs")
    save(tmp_path / "ann/d.ann", "T1\tORG 0 4;5 9\tVelt Labs\n")
    assert outcome(tmp_path, strict=True) == ({(0, "ann"): ["ORG Velt Labs"]}, {})


@pytest.mark.parametrize("layout", ["{who}/batch{n}/d{n}", "batch{n}/{who}/d{n}"])
def test_brat_finds_the_level_of_the_annotators(layout, tmp_path):
    for who in ("ann", "bo"):
        for n in (1, 2):
            save(tmp_path / f"{layout.format(who=who, n=n)}.txt", f"Text {n}")
            save(tmp_path / f"{layout.format(who=who, n=n)}.ann", "")
    corpus = seqcrowd.read(tmp_path)
    assert (corpus.annotators, corpus.documents.ids) == (("ann", "bo"), ["batch1/d1", "batch2/d2"])


def test_a_blank_brat_file_can_be_unseen(samples):
    assert seqcrowd.read(samples / "brat", empty="unseen").n_votes == 9


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("T1\tPER zero 4\tMira", "not a line of"),
        ("T1\tPER 90 94\tNone", "beyond"),
        ("R1\tNear Arg1:T0", "not a line of"),
        ("R1\tNear Arg1:T0 Arg2:T9", "T9"),
    ],
)
def test_bad_brat_names_its_line(line, cause, tmp_path):
    path = save(tmp_path / "d.ann", f"T0\tPER 0 4\tMira\n{line}\n")
    with pytest.raises(InputError, match=r"no d\.txt"):
        seqcrowd.read(path)
    save(tmp_path / "d.txt", TEXT)
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        seqcrowd.read(path)


def test_brat_without_texts(tmp_path):
    case = CASES / "brat-without-texts"
    three = ["PER Mira Olsen", "LOC Tarnby", "ORG Velt Labs"]
    usual = {(0, "anna"): three, (0, "bram"): three, (0, "chen"): three[:1]}
    table = save(tmp_path / "t.jsonl", [{"id": "d1", "text": (case / "texts/d1.txt").read_text()}])
    assert outcome(case / "in", texts=case / "texts")[0] == usual
    assert outcome(case / "in", texts=table)[0] == usual
    assert outcome(case)[0] == usual


@pytest.mark.parametrize("text", ["d{n}/{who}.txt", "d{n}/d{n}.txt", "d{n}.txt"])
def test_brat_with_a_folder_per_document(text, tmp_path):
    for who in ("ann", "bo"):
        for n in (1, 2):
            save(tmp_path / text.format(who=who, n=n), f"Text {n}")
            save(tmp_path / f"d{n}/{who}.ann", "")
    corpus = load(tmp_path).corpus
    assert (corpus.annotators, corpus.documents.ids) == (("ann", "bo"), ["d1", "d2"])


@pytest.mark.parametrize("name", ["{who}_story_{n}", "story_{n}.{who}"])
def test_brat_with_annotators_in_the_names_of_files(name, tmp_path):
    for who, n in [("ann", 1), ("ann", 2), ("bo", 2), ("bo", 3)]:
        save(tmp_path / f"{name.format(who=who, n=n)}.txt", f"Text {n}")
        save(tmp_path / f"{name.format(who=who, n=n)}.ann", "")
    corpus = load(tmp_path).corpus
    assert corpus.annotators == ("ann", "bo")
    assert sorted(corpus.documents.ids) == ["story_1", "story_2", "story_3"]


def test_brat_documents_that_share_a_text_stay_apart(tmp_path):
    for n, text in enumerate(["Yes", "Yes", "No"]):
        save(tmp_path / f"ann/news_{n}.txt", text)
        save(tmp_path / f"ann/news_{n}.ann", "")
    assert list(outcome(tmp_path)[0]) == [(0, "ann"), (1, "ann"), (2, "ann")]


def test_brat_splits_are_no_annotators(tmp_path):
    for split in ("train", "test"):
        save(tmp_path / f"anna/{split}/d1.txt", f"The {split} text")
        save(tmp_path / f"anna/{split}/d1.ann", "")
    corpus = load(tmp_path / "anna").corpus
    assert (corpus.annotators, corpus.documents.ids) == (("anna",), ["test/d1", "train/d1"])


def test_brat_relations_and_attributes_are_settled():
    [document] = seqcrowd.aggregate(seqcrowd.read(CASES / "brat-attributes-relations/in"), "mv")
    assert [span.text for span in document.spans] == ["Mira Olsen", "Tarnby"]
    assert document.spans[1].attributes["Status"].value == "Former"
    assert [relation[:3] for relation in document.relations] == [(0, 1, "Left")]


def test_brat_events_links_and_equivalences(tmp_path):
    save(tmp_path / "ann/d.txt", TEXT)
    lines = [
        "E1\tJoin:T2 Agent:T1 Place:T3 Place2:T4",
        "T1\tPER 0 11\tMira Okonde",
        "T2\tJoin 12 18\tjoined",
        "T3\tORG 19 28\tVelt Labs",
        "T4\tLOC 32 38\tTarnby",
        "R1\tIn Arg2:T4 Arg1:T3\t",
        "*\tAlias T4 T3",
        "M1\tNegated E1",
        "A1\tUnsure R1",
        "N1\tReference T4 Wikidata:Q7\tTarnby",
        "#1\tAnnotatorNotes T1\tcheck",
    ]
    save(tmp_path / "ann/d.ann", "\n".join(lines))
    imported = load(tmp_path)
    [vote] = imported.corpus.iter_votes()
    mira, joined, velt, tarnby = vote.spans
    assert set(vote.relations) == {
        (joined, mira, "Agent"),
        (joined, velt, "Place"),
        (joined, tarnby, "Place"),
        (velt, tarnby, "In"),
        (velt, tarnby, "Alias"),
    }
    assert set(vote.attributes) == {(joined, "Negated", True), (tarnby, "Reference", "Wikidata:Q7")}
    notes = " ".join(imported.summary.lines())
    assert "1 comment left out" in notes
    assert "1 attribute of a relation left out" in notes


def entities(*spans):
    return [{"startOffset": start, "endOffset": end, "label": "PER"} for start, end in spans]


def test_mturk_with_flat_answers_a_reposted_text_and_a_long_cell(tmp_path):
    text = TEXT + " And so on." * 20_000
    rows = [
        ["HITId", "WorkerId", "SubmitTime", "Input.body", "Answer.names.entities"],
        ["H1", "A", "Sun Mar 09 03:10:00 PDT 2025", text, json.dumps(entities((0, 4)))],
        ["H2", "A", "Sun Mar 09 01:50:00 PST 2025", text, "[]"],
        ["H2", "B", "", text, ""],
    ]
    csv.writer(content := io.StringIO()).writerows(rows)
    found = outcome(save(tmp_path / "batch.csv", content.getvalue()))
    assert found == ({(0, "A"): ["PER Mira"], (0, "B"): []}, {"REPEATED": 1})


def respond(job, number):
    answer = {"workerId": "w", "answerContent": {"ner": {"entities": entities((0, 3))}}}
    save(job / f"annotations/worker-response/iteration-1/{number}/t.json", [{"answers": [answer]}])


def test_sagemaker_folders_are_numbers_not_names(tmp_path):
    merged = {"job": {"annotations": {}}, "job-metadata": {}}
    lines = [{"source": f"T{n:02} here", "kept": n, **merged} for n in range(11)]
    save(tmp_path / "manifests/output/output.manifest", lines)
    save(tmp_path / "annotations/consolidated-annotation/request.json", "[{}]")
    respond(tmp_path, 2)
    respond(tmp_path, 10)
    assert outcome(tmp_path) == ({(2, "w"): ["PER T02"], (10, "w"): ["PER T10"]}, {})
    assert load(tmp_path).corpus.documents.meta[2] == {"kept": 2}


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (None, "manifest was not found"),
        ([{"source-ref": "s3://b/k"}], "links"),
        ([{"source": "a"}], "has only 1"),
    ],
)
def test_sagemaker_needs_the_texts(manifest, cause, tmp_path):
    respond(tmp_path / "job", 1)
    with pytest.raises(InputError, match=cause):
        seqcrowd.read(tmp_path / "job", texts=manifest and save(tmp_path / "m.jsonl", manifest))
