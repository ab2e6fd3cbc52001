"""The first step after parsing: names, labels, tags and offsets, a record at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqcrowd.corpora import limits
from seqcrowd.corpora.offsets import Offsets
from seqcrowd.corpora.records import Answer, Mark, Place, Record
from seqcrowd.corpora.settings import Settings
from seqcrowd.corpora.summary import Event, Summary
from seqcrowd.corpora.tagging import read_tags
from seqcrowd.data.alignment import Labelled, complement
from seqcrowd.errors import InputError, warn


@dataclass
class _Openings:
    """How the spans of one file open, which tells IOB1 from broken IOB2."""

    may_be_iob1: bool
    has_free_b: bool = False

    @property
    def is_iob1(self) -> bool:
        return self.may_be_iob1 and not self.has_free_b


class Cleaner:
    """Turns each answer's marks or tags into checked spans, under the user's names and labels.

    Attributes
    ----------
    labels : dict
        The first place of each label.
    annotators : set of str
    n_votes : int
    """

    def __init__(self, settings: Settings, summary: Summary) -> None:
        self.settings = settings
        self.summary = summary
        self.labels: dict[str, Place] = {}
        self.annotators: set[str] = set()
        self.n_votes = 0
        self._aliases = {str(name): alias for name, alias in settings.aliases.items()}
        self._label_map = {str(label): new for label, new in settings.label_map.items()}
        self._names: dict[str, str | None] = {}
        self._openings: dict[str, _Openings] = {}

    def clean(self, record: Record, owner: str, may_be_iob1: bool) -> None:
        """Clean a record in place. Answers that name nobody are `owner`'s."""
        if (openings := self._openings.get(record.place.path)) is None:
            openings = self._openings[record.place.path] = _Openings(may_be_iob1)
        kept, offsets = [], None
        for answer in record.answers:
            name = self._name(answer.annotator or owner)
            if name is None:
                self.summary.add(Event.EXCLUDED, answer.place)
                continue
            answer.annotator = name
            if answer.skipped:
                answer.marks, answer.tags = (), None
            elif answer.tags is not None:
                self._read_tags(answer, len(record.tokens or ()), openings)
            elif answer.marks or answer.covers:
                offsets = offsets or Offsets(
                    record.content, record.unit, self.settings.offsets, self.summary
                )
                self._read_marks(answer, offsets)
            if answer.spans:
                self._read_labels(answer)
            elif answer.covers == [] or (self.settings.empty == "unseen" and not answer.skipped):
                self.summary.add(Event.EMPTY_UNSEEN, answer.place, answer.covers != [])
                continue
            self.annotators.add(name)
            self.n_votes += not answer.skipped
            kept.append(answer)
        record.answers = kept

    def is_iob1(self, path: str) -> bool:
        """Say whether a file, read to its end, has proved to be in IOB1."""
        return self._openings[path].is_iob1

    def finish(self) -> None:
        """Raise the doubts that only the whole input can show."""
        spellings: dict[str, str] = {}
        for label, place in self.labels.items():
            first = spellings.setdefault("".join(label.split()).casefold(), label)
            if first != label:
                self.summary.doubt(
                    f"The labels {first!r} and {label!r} differ only by case or spaces",
                    f"If they are one, use --map-label '{label}={first}'",
                    place,
                )
        seen = {*self._names, *(self._aliases.get(name, name) for name in self._names)}
        for name in sorted(set(map(str, self.settings.exclude)) - seen):
            warn(f"There is no annotator {name!r} to exclude.")

    def _name(self, given: str) -> str | None:
        if given not in self._names:
            name = self._aliases.get(given, given)
            excluded = {given, name} & set(map(str, self.settings.exclude))
            self._names[given] = None if excluded else name
        return self._names[given]

    def _read_tags(self, answer: Answer, length: int, openings: _Openings) -> None:
        tags = answer.tags or ()
        if len(tags) != length:
            raise answer.place.error(
                f"There are {length:,} tokens but {len(tags):,} tags", "Give each token one tag"
            )
        try:
            tagging = read_tags(tags)
        except InputError as error:
            raise answer.place.locate(error) from None
        except TypeError:
            raise answer.place.error(
                "A tag is not text", "Write tags such as O and B-PER"
            ) from None
        if answer.covers is None:
            answer.covers = tagging.covers
        else:
            _check_covers(answer, length)
            gaps = complement(answer.covers, length)
            if tagging.covers is not None:
                gaps += complement(tagging.covers, length)
            answer.covers = complement(gaps, length)
        answer.tags, answer.on_tokens = None, True
        answer.spans, answer.strays = tagging.spans, tagging.strays
        openings.may_be_iob1 |= tagging.touching
        openings.has_free_b |= tagging.free

    def _read_marks(self, answer: Answer, offsets: Offsets) -> None:
        _check_covers(answer, len(offsets.text))
        answer.spans = [
            (start, end, mark.label)
            for mark in offsets.resolve(answer.marks, answer.place)
            for start, end in self._stretches(mark, offsets.text, answer.place)
        ]
        answer.marks = ()

    def _stretches(self, mark: Mark, text: str, place: Place) -> Sequence[tuple[int, int]]:
        """Apply the policy on discontinuous spans. Fragments with only space between are one."""
        if not mark.fragments:
            return [(mark.start, mark.end)]
        parts: list[tuple[int, int]] = []
        for start, end in sorted(mark.fragments):
            if parts and not text[parts[-1][1] : start].strip():
                parts[-1] = parts[-1][0], max(end, parts[-1][1])
            else:
                parts.append((start, end))
        if len(parts) == 1:
            return parts
        if self.settings.discontinuous == "refuse":
            raise place.error(
                f"The span {mark.start}-{mark.end} is discontinuous",
                "Use --discontinuous split or --discontinuous envelope",
            )
        if self.settings.discontinuous == "split":
            self.summary.add(Event.SPLIT, place)
            return parts
        self.summary.add(Event.ENVELOPED, place)
        return [(parts[0][0], parts[-1][1])]

    def _read_labels(self, answer: Answer) -> None:
        if not self._label_map and all(span[2] in self.labels for span in answer.spans):
            return
        spans: list[Labelled] = []
        strays = []
        for i, (start, end, given) in enumerate(answer.spans):
            label = self._label_map.get(given, given)
            if not label or label.isspace():
                event = Event.UNMAPPED if given in self._label_map else Event.UNLABELLED
                self.summary.add(event, answer.place)
                continue
            if i in answer.strays:
                strays.append(len(spans))
            spans.append((start, end, label))
            self.labels.setdefault(label, answer.place)
            if len(self.labels) > limits.MAX_LABELS:
                raise answer.place.error(
                    f"There are more labels than the limit of {limits.MAX_LABELS:,}",
                    "Check that the right field is read as the label; see --span-field",
                )
        answer.spans, answer.strays = spans, strays


def _check_covers(answer: Answer, length: int) -> None:
    for start, end in answer.covers or ():
        if not 0 <= start < end <= length:
            raise answer.place.error(
                f"The range {start}-{end} in 'covers' is empty or lies beyond the document"
            )
