"""Label Studio, beyond its samples."""

import json

import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, outcome, save, votes
from tests.corpora.readers.tools import CASES, REAL, USUAL, details, said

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
    with pytest.raises(InputError, match=r"span.field.*: label, top"):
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


def on_span(control, **answer):
    return region({"start": 0, "end": 4, **answer}, control, kind=next(iter(answer))) | {"id": "m"}


def link(head="m", tail="v", **fields):
    return {"type": "relation", "from_id": head, "to_id": tail, "labels": ["at"], **fields}


TWO_SPANS = (
    region() | {"id": "m"},
    region({"start": 19, "end": 23, "labels": ["ORG"]}) | {"id": "v"},
)


def test_the_real_export_gives_the_whole_annotation():
    corpus = seqcrowd.read(REAL / "ls-invented.json")
    assert (corpus.n_votes, len(corpus.annotators), len(corpus)) == (14, 4, 5)
    assert list(corpus.iter_skips()) == [(1, "3")]
    assert details(corpus)[0, "3"] == (
        [("Mira Voss", "Dravix Rail", "works_for")],
        [("Mira Voss", "certainty", "sure")],
        {"topic": "sport"},
    )
    assert [(v.document, v.annotator) for v in corpus.iter_votes() if v.is_expert] == [(4, "5")]
    assert corpus.durations[:3].tolist() == [21.5, 14.0, 1.2]
    assert corpus.times[0] < corpus.times[1]


@pytest.mark.parametrize("all_tasks", ["", "-all-tasks"])
@pytest.mark.parametrize("suffix", [".json", ".min.json", ".csv"])
def test_every_real_export_gives_the_same_votes_and_no_answer_as_metadata(all_tasks, suffix):
    full = seqcrowd.read(REAL / "ls-invented.json")
    corpus = seqcrowd.read(REAL / f"ls-invented{all_tasks}{suffix}")
    assert votes(corpus) == votes(full)
    assert corpus.documents.meta == [{"source": f"inv-{i + 1}"} for i in range(5 + bool(all_tasks))]
    topics = [{key: d[2].get("topic") for key, d in details(c).items()} for c in (corpus, full)]
    assert topics[0] == topics[1]
    assert sorted(corpus.durations) == sorted(full.durations)


def test_the_real_tsv_is_read_like_the_csv():
    assert votes(seqcrowd.read(REAL / "ls-invented.tsv")) == votes(
        seqcrowd.read(REAL / "ls-invented.csv")
    )


def test_tasks_submitted_in_a_browser_count_code_points():
    corpus = seqcrowd.read(REAL / "ls-review-browser-submitted.json", strict=True)
    assert votes(corpus)[0, "5"] == ["PER Tomas Quill", "ORG Orbex", "LOC Port Arden"]
    assert (corpus.n_votes, len(corpus.spans.values), corpus.documents.ids[0]) == (2, 6, 2)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (REAL / "ls-predictions-only.json", "predictions as bare ids"),
        (REAL / "ls-invented.conll", "JSON"),
        (CASES / "ls-csv-no-label/in.csv", "No column holds spans"),
    ],
)
def test_exports_without_usable_votes_are_refused(path, cause):
    with pytest.raises(InputError, match=cause):
        seqcrowd.read(path)


def test_people_who_are_each_user_one_of_their_own_server_stay_apart():
    assert votes(load(CASES / "ls-same-user-id/in").corpus) == USUAL


def test_a_task_imported_twice_is_reported():
    imported = load(CASES / "ls-task-imported-twice/in")
    assert imported.corpus.n_votes == 3
    assert "To join them" in said(imported)


@pytest.mark.parametrize(
    "author",
    [
        {"completed_by": {"id": 3, "email": "chen@example.com"}},
        {"completed_by": 3, "created_username": "Chen Li chen@example.com, 3"},
    ],
)
def test_annotators_show_by_name_and_options_still_take_their_ids(author):
    row = task(region())
    row["annotations"].append({**author, "result": []})
    assert load([row]).corpus.annotators == ("1", "chen@example.com")
    for key in ("3", "chen@example.com"):
        assert load([row], aliases={key: "chen"}).corpus.annotators == ("1", "chen")
        assert load([row], exclude=[key]).corpus.annotators == ("1",)
        assert load([row], expert=[key]).corpus.is_expert.tolist() == [False, True]


def test_ground_truth_on_every_annotation_of_a_task_marks_no_expert():
    flagged = [{"completed_by": user, "ground_truth": True, "result": []} for user in (1, 2)]
    imported = load([task() | {"annotations": flagged}])
    assert not imported.corpus.is_expert.any()
    assert "all annotations flagged as ground truth" in said(imported)


def test_imported_spans_and_json_in_a_flat_export_stay_metadata():
    data = {"spans": [{"start": 5, "end": 11, "label": "X"}], "raw": '{"number": 1, "page": 2}'}
    row = {"text": TEXT, **data, "id": 1, "label": [MIRA], "annotator": 1, "annotation_id": 1}
    corpus = seqcrowd.read([row | {"lead_time": 1}])
    assert (votes(corpus), corpus.documents.meta) == ({(0, "1"): ["PER Mira"]}, [data])


def test_a_draft_tells_who_a_user_is_but_does_not_rename_them():
    imported = load(REAL / "ls-invented.json")
    assert imported.corpus.annotators == ("1", "2", "3", "5")
    assert "aliases={'3': 'chen@example.com'}" in said(imported)


def test_predictions_vote_beside_people_on_request():
    rows = [task(predictions=[{"model_version": "bert", "result": [region()]}, {"result": []}])]
    assert load(rows).corpus.annotators == ("1",)
    assert votes(load(rows, predictions=True).corpus) == {
        (0, "1"): [],
        (0, "bert"): ["PER Mira"],
        (0, "model"): [],
    }
    assert "bare ids" in said(load(REAL / "ls-invented.json", predictions=True))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"direction": "left"}, [("Velt", "Mira", "at")]),
        ({"direction": "bi"}, [("Mira", "Velt", "at"), ("Velt", "Mira", "at")]),
        ({"labels": []}, [("Mira", "Velt", "related")]),
    ],
)
def test_relations_follow_their_direction(fields, expected):
    corpus = load([task(link(**fields), *TWO_SPANS)]).corpus
    assert details(corpus)[0, "1"][0] == expected


def test_a_relation_without_its_end_is_refused_with_its_place(tmp_path):
    path = save(tmp_path / "export.json", json.dumps([task(*TWO_SPANS, link(tail="gone"))]))
    with pytest.raises(InputError, match=r"export.json, record 1.*gone"):
        seqcrowd.read(path)


def test_every_kind_of_control_is_read_and_declared():
    results = [
        TWO_SPANS[0] | {"meta": {"text": ["Q42"]}},
        on_span("link", text=["Q7"]),
        region({"choices": ["yes"]}, "sure", kind="choices") | {"id": "m"},
        on_span("why", text=["named in the title"]),
        on_span("kind", taxonomy=[["person", "real"]]),
        region({"start": 19, "end": 23, "taxonomy": [["org", "firm"]]}, "tree", kind="taxonomy"),
        region({"rating": 4}, "stars", kind="rating"),
        region({"number": 2}, "age", kind="number"),
        region({"choices": ["a", "b"]}, "tags", kind="choices"),
        region({"text": ["fine"]}, "note", kind="textarea"),
    ]
    corpus = load([task(*results)]).corpus
    assert votes(corpus) == {(0, "1"): ["PER Mira", "org/firm Velt"]}
    _, attributes, classes = details(corpus)[0, "1"]
    assert {name: value for _, name, value in attributes} == {
        "meta": "Q42",
        "link": "Q7",
        "sure": "yes",
        "why": "named in the title",
        "kind": "person/real",
    }
    assert classes == {"stars": 4, "age": 2, "tags": ["a", "b"], "note": "fine"}
    kinds = {"why": "text", "stars": "ordinal", "age": "numeric", "note": "text"}
    assert corpus.schema.kinds == kinds


def test_a_flat_export_ties_values_to_spans_where_it_can():
    spans = [MIRA, {"start": 19, "end": 23, "labels": ["ORG"]}]
    row = {"text": TEXT, "id": 1, "label": spans, "sure": ["yes", "no"], "annotator": 1}
    rated = {"stars": [{"start": 19, "end": 23, "rating": 3}], "annotation_id": 1}
    imported = load([row | rated, row | {"sure": "no", "annotator": 2, "annotation_id": 2}])
    attributes = [("Mira", "sure", "yes"), ("Velt", "stars", 3), ("Velt", "sure", "no")]
    assert details(imported.corpus) == {(0, "1"): ([], attributes, {}), (0, "2"): ([], [], {})}
    assert "1 value of 'sure' left out" in said(imported)


def test_answers_in_a_csv_per_person_do_not_become_metadata(tmp_path):
    cell = json.dumps([MIRA]).replace('"', '""')
    for user, mood in [(1, "good"), (2, "bad")]:
        header = "annotation_id,annotator,id,label,mood,source,text"
        save(tmp_path / f"{user}.csv", f'{header}\n{user},{user},1,"{cell}",{mood},wire,{TEXT}\n')
    corpus = load(tmp_path).corpus
    assert corpus.documents.meta == [{"source": "wire"}]
    assert [vote.classes for vote in corpus.iter_votes()] == [{"mood": "good"}, {"mood": "bad"}]
