"""brat, WebAnno, MTurk and SageMaker, beyond their samples."""

import csv
import io
import json
import shutil
import zipfile

import pytest

import seqcrowd
from seqcrowd import InputError, SeqcrowdWarning
from seqcrowd.corpora.reading import load, read_answers
from tests.corpora.helpers import TEXT, outcome, save, votes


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
    [("T1\tPER zero 4\tMira", "not a line of"), ("T1\tPER 90 94\tNone", "beyond")],
)
def test_bad_brat_names_its_line(line, cause, tmp_path):
    path = save(tmp_path / "d.ann", f"T0\tPER 0 4\tMira\n{line}\n")
    with pytest.raises(InputError, match=r"no d\.txt"):
        seqcrowd.read(path)
    save(tmp_path / "d.txt", TEXT)
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        seqcrowd.read(path)


def test_webanno_stacked_escaped_unlabelled_and_subtoken_spans(samples):
    found, counts = outcome(samples / "extras/webanno")
    assert list(found.values()) == [["LOC Tarnby", "ORG_FIN Tarnby Bank", "PER exRenn"]]
    assert counts == {"OVERLAP": 1, "SNAPPED": 1, "UNLABELLED": 1}


def test_webanno_layers(tmp_path):
    head = "#FORMAT=WebAnno TSV 3.3\n#T_SP=a.POS|PosValue\n#T_SP=a.Name|kind\n#T_SP=a.Cue|\n\n\n"
    path = save(tmp_path / "ann.tsv", f"{head}#Text=Mira\n1-1\t0-4\tMira\tNNP\tPER\t*\n")
    with pytest.raises(InputError, match=r"span_field=`: Cue, Name\|kind"):
        seqcrowd.read(path)
    for field, label in [("Name", "PER"), ("PosValue", "NNP"), ("Cue", "Cue")]:
        assert seqcrowd.read(path, span_field=field).labels == (label,)


@pytest.fixture
def project(samples, tmp_path):
    return shutil.copytree(samples / "webanno_tsv", tmp_path / "project")


def test_only_finished_work_counts(project):
    listing = project / "exportedproject.json"
    listing.write_text(listing.read_text().replace("FINISHED", "IN_PROGRESS", 1))
    found, counts = outcome(project)
    assert ((0, "anna") in found, len(found), counts["UNFINISHED"]) == (False, 9, 1)
    listing.unlink()
    with pytest.warns(SeqcrowdWarning, match="half-finished"):
        assert seqcrowd.read(project).n_votes == 10


def test_without_its_source_a_text_is_rebuilt(project):
    expected = outcome(project)
    shutil.rmtree(project / "source")
    assert outcome(project) == expected
    assert 'fine".\n\nLater' in seqcrowd.read(project).documents.texts[3]


def test_curation_in_a_zip_is_no_vote_but_is_the_answer(project):
    (project / "curation/doc1.txt").mkdir(parents=True)
    with zipfile.ZipFile(project / "curation/doc1.txt/webanno17export.zip", "w") as archive:
        archive.write(project / "annotation/doc1.txt/chen.tsv", "CURATION_USER.tsv")
    assert seqcrowd.read(project).annotators == ("anna", "bram", "chen")
    assert list(votes(read_answers(project)).values()) == [["PER Mira Okonde", "LOC Velt Labs"]]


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
