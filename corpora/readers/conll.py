"""CoNLL: a token a line, with a column of tags per annotator or a file per annotator."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import parse_json
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.importing.summary import Event, Note, Weight
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.corpora.readers.columns import column_answers, column_names, is_generic
from seqcrowd.corpora.readers.conll_layout import Layout, laid_out
from seqcrowd.corpora.readers.conll_lines import Sentence, blocks, table_dialect, tagged_share
from seqcrowd.corpora.tables.cells import listed
from seqcrowd.corpora.tables.delimited import sample_rows
from seqcrowd.data.documents import DocumentId
from seqcrowd.errors import option

_LABEL_STUDIO = re.compile(r"(-DOCSTART- -X- O\s+)?\S+ -X- _ \S+\s")
_MOST_COPIES = 0.1  # The share of Label Studio's sentences that may be repeats by chance.


def recognise(sample: Sample) -> Match:
    """Recognise lines that end in tags."""
    if not sample.lines:
        return Match.NONE
    if dialect := table_dialect(sample.file):
        share = tagged_share(sample_rows(sample.file, dialect))
    else:
        share = tagged_share([line.split()[-3:] for line in sample.lines])
    if share > 0.5:
        return Match.POSSIBLE
    has_suffix = sample.file.suffix in (".conll", ".iob", ".bio")
    return Match.WEAK if has_suffix or (sample.file.named and share) else Match.NONE


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per sentence, or per ``-DOCSTART-`` block if whole documents are asked for."""
    shared = _shared_columns(files) if len(files) > 1 and not context.settings.columns else {}
    for file in files:
        if context.purpose != "pool" and _LABEL_STUDIO.match(file.opening):
            _refuse_anonymous_copies(file)
        layout, parts = laid_out(file)
        if layout is not None:
            _report_unused(layout, file, context)
            if file in shared:
                layout = _without(shared[file], layout, file, context)
            yield from _records(parts, layout, file, context)


def _report_unused(layout: Layout, file: File, context: Context) -> None:
    event: Event | Note = Event.OTHER_COLUMN
    if names := [name for i, name in enumerate(layout.header) if i in layout.unused]:
        event = Note(Weight.NOTE, "column", f"passed over as not tags ({listed(names)})")
    context.summary.add(event, file.place, len(layout.unused))


def _records(
    parts: Iterator[Sentence], layout: Layout, file: File, context: Context
) -> Iterator[Record]:
    annotators = column_names(len(layout.tags), layout.names, file.place, context)
    if layout.annotator is not None and len(annotators) > 1:
        raise file.place.error(
            "A column names the annotator, but there are several columns of tags", "Keep one"
        )
    whole_documents = context.settings.whole_documents
    for number, sentence in enumerate(blocks(parts) if whole_documents else parts):
        place = Place(file.name, sentence.lines[0])
        table = list(zip(*sentence.rows, strict=False))
        if layout.header and "" in table[layout.token]:
            line = sentence.lines[table[layout.token].index("")]
            raise Place(file.name, line).error("This row has no token", "Fill it in")
        names = [sentence.annotator] if sentence.annotator else annotators
        answers = column_answers([table[i] for i in layout.tags], names, sentence.lines, place)
        record = Record(place, answers, sentence.comments.get("text"), table[layout.token])
        if name := sentence.comments.get("id") or sentence.comments.get("sent_id"):
            record.id = _id(name, place)
        elif sentence.name:  # Such numbers often start again in each file.
            record.id, record.id_kind = _id(sentence.name, place), "tool"
        elif not sentence.annotator:
            record.id, record.id_kind = number, "position"
        if sentence.block and not whole_documents:
            record.meta = {"doc_id": f"{file.path.stem}:{sentence.block}"}
        yield record


def _id(text: str, place: Place) -> DocumentId:
    if re.fullmatch(r'".*"|0|-?[1-9][0-9]*', text):
        name: DocumentId = parse_json(text, place)
        return name
    return text


def _shared_columns(files: Sequence[File]) -> dict[File, set[int]]:
    """Find columns of tags that are alike in all files with the same tokens, as gold would be.

    A column that bears a person's name is that person's vote, however often it is repeated.
    """
    alike: dict[tuple[bytes, int], dict[File, list[bytes]]] = defaultdict(dict)
    for file in filter(_has_several_tags, files):
        layout, parts = laid_out(file)
        if layout is not None and len(layout.tags) > 1:
            tokens, *tags = _digests(parts, [layout.token, *layout.tags])
            for i, name in enumerate(layout.names[: len(tags)]):
                if not is_generic(name):
                    tags[i] = file.name.encode()
            alike[tokens, len(tags)][file] = tags
    groups = [group for group in alike.values() if len(group) > 1]
    if not groups:
        return {}
    # On a short or easy part of the corpus, the other columns may agree as well.
    same = set.intersection(*(_same_positions(list(group.values())) for group in groups))
    return {
        file: same for group in groups for file, tags in group.items() if 0 < len(same) < len(tags)
    }


def _has_several_tags(file: File) -> bool:
    """Say whether any of the first lines holds two tags, which spares parsing most files twice."""
    rows = (re.findall(r'[^\s,;|"]+', line) for line in file.opening.splitlines()[:50])
    return any(sum(map(is_tag, cells)) > 1 for cells in rows)


def _same_positions(rows: list[list[bytes]]) -> set[int]:
    return {i for i, column in enumerate(zip(*rows, strict=True)) if len(set(column)) == 1}


def _digests(parts: Iterator[Sentence], columns: Sequence[int]) -> list[bytes]:
    hashes = [blake2b() for _ in columns]
    for sentence in parts:
        for column, hashed in zip(columns, hashes, strict=True):
            hashed.update("".join(f"{row[column]}\n" for row in sentence.rows).encode())
    return [hashed.digest() for hashed in hashes]


def _without(positions: set[int], layout: Layout, file: File, context: Context) -> Layout:
    """Return the layout without some of its columns of tags, and say so."""
    for i in sorted(positions):
        name = repr(layout.names[i]) if i < len(layout.names) else f"number {layout.tags[i] + 1}"
        outcome = (
            f"({name}) left out as no vote, being the same in every file; "
            f"to count it, name all columns of tags with {option('columns')}"
        )
        context.summary.add(Note(Weight.WARNING, "column", outcome), file.place)
    tags = [column for i, column in enumerate(layout.tags) if i not in positions]
    names = [name for i, name in enumerate(layout.names) if i not in positions]
    return replace(layout, tags=tags, names=names)


def _refuse_anonymous_copies(file: File) -> None:
    """Refuse Label Studio's CoNLL export if it repeats its tasks, once for each annotation."""
    texts = [hash(tuple(row[0] for row in sentence.rows)) for sentence in laid_out(file)[1]]
    if (copies := len(texts) - len(set(texts))) > _MOST_COPIES * len(texts):
        raise file.place.error(
            f"This is Label Studio's CoNLL export, which does not say who annotated what: "
            f"{copies:,} of its {len(texts):,} sentences are anonymous copies of others",
            "Export the project as JSON",
        )
