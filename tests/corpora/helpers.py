"""Small ways to make input and to look at what was read."""

import json

from seqcrowd.corpora.reading import load

TEXT = "Mira Okonde joined Velt Labs in Tarnby."


def save(path, content):
    """Write text, bytes, or rows as JSONL; return the path."""
    if not isinstance(content, str | bytes):
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def on_text(annotator, *spans, text=TEXT, **fields):
    return {"annotator": annotator, "text": text, "spans": list(spans), **fields}


def on_tokens(annotator, tokens, tags, **fields):
    return {"annotator": annotator, "tokens": tokens.split(), "tags": tags.split(), **fields}


def votes(corpus):
    """Map (document, annotator) to the vote's spans, each as "LABEL its tokens"."""
    return {
        (vote.document, vote.annotator): [
            f"{label} {' '.join(corpus.documents.tokens(vote.document)[start:end])}"
            for start, end, label in vote.spans
        ]
        for vote in corpus.iter_votes()
    }


def events(summary):
    return {event.name: number for event, number in summary.counts.items()}


def outcome(source, **settings):
    """Return the votes and the events of an import."""
    imported = load(source, **settings)
    return votes(imported.corpus), events(imported.summary)


def everything(corpus):
    """Return all that a corpus holds, in a form that can be compared."""
    documents = corpus.documents
    return (
        list(documents.ids),
        list(documents.texts),
        list(documents.meta),
        [documents.tokens(i) for i in range(len(corpus))],
        documents.bounds.tolist(),
        list(corpus.iter_votes()),
        list(corpus.iter_skips()),
        corpus.labels,
        corpus.annotators,
        dict(corpus.scopes),
    )
