"""spaCy's DocBin, with a span group per annotator as in skweak, or with one set of entities."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.memory import plain
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record
from seqcrowd.corpora.importing.rows import Row, parsed, typed
from seqcrowd.corpora.importing.sources import Allowance
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.writers.keys import SPANCAT_KEY
from seqcrowd.errors import InputError

_DAMAGE = (zlib.error, AssertionError, AttributeError, LookupError, TypeError, ValueError)


class _UserData(Struct):
    id: str | int | None = None
    meta: Row = {}
    skipped: list[str] = []


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per Doc."""
    for file in files:
        yield from _read_docs(_load(file), file.name, context)


def doc_records(docs: Iterable[Doc], groups: Sequence[str] | None) -> Iterator[Record]:
    """Yield a record per Doc in memory, each a document of its own whatever its text."""

    def parse(doc: Doc, place: Place) -> Record:
        record = _record(doc, place, _people(doc) if groups is None else groups)
        record.id, record.id_kind = place.item, "position"
        return record

    return parsed(_numbered(docs, "Docs"), parse)


def _load(file: File) -> list[Doc]:
    data, allowance, inflater = file.data(), Allowance(file), zlib.decompressobj()
    try:
        rest = data
        while piece := inflater.decompress(rest, 2**22):
            allowance.spend(len(piece))
            rest = inflater.unconsumed_tail
        return list(DocBin(store_user_data=True).from_bytes(data).get_docs(Vocab()))
    except InputError:
        raise
    except _DAMAGE:
        raise file.place.error("This is not a DocBin, or it is damaged", "Write it again") from None


def _numbered(docs: Iterable[Doc], name: str) -> Iterator[tuple[Place, Doc]]:
    return ((Place(name, None, item), doc) for item, doc in enumerate(docs, 1))


def _read_docs(docs: list[Doc], name: str, context: Context) -> Iterator[Record]:
    chosen = context.settings.span_field
    has_people = chosen is None and any(map(_people, docs))

    def parse(doc: Doc, place: Place) -> Record:
        record = _record(doc, place, _people(doc) if has_people else ())
        if has_people:
            context.summary.add(Event.PSEUDO, place, len(doc.spans) - len(_people(doc)))
        elif (key := chosen or SPANCAT_KEY) in doc.spans:
            record.answers.append(Answer(None, place, _marks(doc.spans[key])))
        elif chosen in (None, "ents") and doc.has_annotation("ENT_IOB"):
            known = [(token.idx, token.idx + len(token)) for token in doc if token.ent_iob]
            covers = known if len(known) < len(doc) else None
            record.answers.append(Answer(None, place, _marks(doc.ents), covers=covers))
        return record

    return parsed(_numbered(docs, name), parse)


def _people(doc: Doc) -> list[str]:
    """Return the groups that are not a model's or an aggregator's output."""
    return [
        name
        for name, group in doc.spans.items()
        if name != SPANCAT_KEY
        and not (group.attrs.get("aggregated") or group.attrs.get("avoid_in_aggregation"))
    ]


def _record(doc: Doc, place: Place, groups: Iterable[str]) -> Record:
    data = typed(
        plain({k: v for k, v in doc.user_data.items() if k in _UserData.__struct_fields__}),
        _UserData,
    )
    tokens = [token for token in doc if not token.text.isspace()]
    record = Record(place, [], doc.text, [token.text for token in tokens], unit=None)
    record.starts, record.meta = [token.idx for token in tokens], data.meta
    record.id, record.id_kind = (place.item, "position") if data.id is None else (data.id, "own")
    for name in groups:
        if name in doc.spans:
            answer = Answer(name, place, _marks(doc.spans[name]))
            if (covers := doc.spans[name].attrs.get("covers")) is not None:
                parts = [doc[start:end] for start, end in typed(covers, list[tuple[int, int]])]
                answer.covers = [(part.start_char, part.end_char) for part in parts]
            record.answers.append(answer)
    record.answers += [Answer(name, place, skipped=True) for name in data.skipped]
    return record


def _marks(spans: Iterable[Span]) -> list[Mark]:
    return [Mark(span.start_char, span.end_char, _label(span)) for span in spans]


def _label(span: Span) -> str:
    try:
        return span.label_
    except KeyError:
        raise InputError(
            "A span's label is not among the DocBin's strings", "Write it again"
        ) from None
