"""The scorer of both components."""

from collections.abc import Iterable
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.training import Example


def score_spans(
    examples: Iterable[Example], *, spans_key: str, annotate_ents: bool, **_: Any
) -> dict[str, Any]:
    """Return exact-match scores, named as spaCy names them.

    ``ents_p``, ``ents_r``, ``ents_f`` and ``ents_per_type`` score ``doc.ents``, if it is set.
    ``spans_KEY_p`` and so on score the span group, on references that have one of that name.
    """
    examples = list(examples)
    group_scores = Scorer.score_spans(
        examples,
        f"spans_{spans_key}",
        getter=lambda doc, _: doc.spans.get(spans_key, []),
        has_annotation=lambda doc: spans_key in doc.spans,
        allow_overlap=True,
    )
    return {**(get_ner_prf(examples) if annotate_ents else {}), **group_scores}
