"""The constants of the default method. docs/auto.md gives the reason for each part."""

from dataclasses import dataclass

Range = tuple[float, float]

# Fitted by ``python -m benchmarks.span_weights``. The columns are `span_scoring.FEATURES`.
SPAN_WEIGHTS = (
    *(-1.48, 1.32, -0.2, 0.48, 0.14, 0.25, 1.34, -0.25, -0.07, 1.58),
    *(0.24, -1.07, 0.48, -0.29, -0.16, 0.37, 0.43, -0.02, 2.38, 0.79),
    *(0.47, -1.07, 0.0, -0.38, 0.06, -0.29, 0.18, -0.83, 1.15, 0.0),
)


@dataclass(frozen=True, kw_only=True)
class AutoSettings:
    """The constants of `Auto`. They are the same for every corpus.

    A pair gives a weight where all spans are single tokens, and where all are very long. A corpus
    lies between the two by the share of its marked tokens that continue a span.

    Parameters
    ----------
    initial_iterations : int
        EM iterations before the tagger is trained.
    shrinkage_spans : float
        The counts are drawn halfway toward majority vote's in a corpus with this many marked spans.
    known_weight : float
        How many times more a known answer tells of an annotator than an inferred one.
    seq_weight, cv_weight, cm_weight, word_weight : pair of float
        The powers of the three annotator models' likelihoods, and of the words'.
    max_chain_labels : int
        With more labels, the rarest share one pair of tags, and the votes tell them apart.
    tagger_passes : int
        How often the tagger is trained anew, each time followed by an EM iteration.
    n_folds, segment_length : int
        The folds of cross-fitting, and the most tokens of a document that go to one together.
    sample_tokens, encoder_sample_tokens : int
        The most tokens that a tagger trains on, without and with an encoder.
    tagger_weight, encoder_tagger_weight : pair of float
        The power of a flawless tagger's evidence. A real one's is in proportion to its held-out F1.
        With an encoder it knows what the votes did not teach it, and so weighs more.
    min_tagger_f1 : float
        A tagger with a lower held-out F1 is not used.
    transition_discount : float
        The transitions' power is the tagger's less this, and at least 1.
    inverse_temperature : float
        The power to which the chain's posterior is raised for a document with one vote.
    span_weights : tuple of float
        The weights of the regression that gives each candidate span its probability.
    threshold : float
        The least probability of a chosen span. The best lies near half the F1 that a project
        reaches, and matters little where that is high, so the default suits a hard project.

    Examples
    --------
    >>> model = seqcrowd.Auto(settings=seqcrowd.AutoSettings(threshold=0.5))
    """

    initial_iterations: int = 4
    shrinkage_spans: float = 200
    known_weight: float = 4.0
    seq_weight: Range = (0.75, 0.55)
    cv_weight: Range = (0.0, 0.3)
    cm_weight: Range = (0.0, 0.25)
    word_weight: Range = (0.5, 0.0)
    max_chain_labels: int = 48

    tagger_passes: int = 3
    n_folds: int = 4
    segment_length: int = 50
    sample_tokens: int = 250_000
    encoder_sample_tokens: int = 120_000
    tagger_weight: Range = (3.0, 4.6)
    encoder_tagger_weight: Range = (6.0, 7.6)
    min_tagger_f1: float = 0.1
    transition_discount: float = 0.5

    inverse_temperature: float = 0.4
    span_weights: tuple[float, ...] = SPAN_WEIGHTS
    threshold: float = 0.25
