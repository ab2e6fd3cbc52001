"""Label Studio, beyond its samples."""


import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, outcome, votes
from tests.corpora.readers.tools import said

MIRA = {"start": 0, "end": 4, "text": "Mira", "labels": ["PER"]}


def region(value=MIRA, control="label", target="text", kind="labels"):
    return {"type": kind, "from_name": control, "to_name": target, "value": value}


def task(*regions, data=None, **fields):
    annotation = {"completed_by": 1, "result": list(regions)}
    return {"id": 1, "data": data or {"text": TEXT}, "annotations": [annotation], **fields}


def test_label_studio_keeps_only_peoples_finished_spans():
    drawing = region({"x": 1, "y": 2}, "box", kind="rectangle")
    imported = load([task(region(), drawing, predictions=[17], drafts=[{}])])
    assert votes(imported.corpus) == {(0, "1"): ["PER Mira"]}
    for phrase in ("1 result of the type 'rectangle'", "1 prediction left out", "as unfinished"):
        assert phrase in said(imported)


def test_label_studio_before_release_one():
    completions = [
        {"completed_by": {"id": 1, "email": "ann@example.org"}, "result": [region()]},
        {"completed_by": 2, "skipped": True, "result": [region()]},
    ]
    corpus = seqcrowd.read([{"data": {"text": TEXT}, "completions": completions}])
    assert votes(corpus) == {(0, "ann@example.org"): ["PER Mira"]}
    assert list(corpus.iter_skips()) == [(0, "2")]


def test_label_studio_finds_the_text_and_keeps_the_other_data():
    corpus = seqcrowd.read([task(region(), data={"body": TEXT, "source": "the wire"})])
    assert (corpus.documents.texts[0], corpus.documents.meta) == (TEXT, [{"source": "the wire"}])


def test_label_studio_controls_on_two_texts_need_a_choice():
    velt = region({"start": 0, "end": 4, "labels": ["ORG"]}, "top", "title")
    rows = [task(region(), velt, data={"text": TEXT, "title": "Velt"})]
    with pytest.raises(InputError, match="--span-field: label, top"):
        seqcrowd.read(rows)
    imported = load(rows, span_field="top")
    assert votes(imported.corpus) == {(0, "1"): ["ORG Velt"]}
    assert "of the control 'label' left out" in said(imported)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (task(region({"start": "/p[1]", "startOffset": 0}, kind="hypertextlabels")), "HTML"),
        (task(region({"start": "0", "startOffset": 0}, kind="paragraphlabels")), "paragraphs"),
        (task(region({**MIRA, "text": None}), data={"text": "https://example.org/a"}), "link"),
    ],
)
def test_label_studio_projects_without_offsets_are_refused(row, cause):
    with pytest.raises(InputError, match=cause):
        seqcrowd.read([row])


def test_an_untouched_task_in_a_flat_export_is_no_vote():
    rows = [
        {"id": 1, "text": "Untouched."},
        {"id": 2, "text": TEXT, "annotator": 5, "annotation_id": 9},
        {"id": 2, "text": TEXT, "annotator": 6, "annotation_id": 10, "label": [MIRA]},
    ]
    assert outcome(rows)[0] == {(1, "5"): [], (1, "6"): ["PER Mira"]}
