"""The first step after parsing: names, labels, tags and offsets, a record at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from seqcrowd.corpora.importing import limits
from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.offsets import Offsets
from seqcrowd.corpora.importing.records import CURATOR, Answer, Mark, Place, Record
from seqcrowd.corpora.importing.rows import check_nesting
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.importing.tagging import read_tags
from seqcrowd.corpora.writers.keys import ID_KEY, PREFIX
from seqcrowd.data.alignment import Labelled, complement, squeeze
from seqcrowd.errors import InputError, warn

_LABEL = itemgetter(2)


@dataclass
class _Habits:
    """What one file has shown so far. How its spans open tells IOB1 from broken IOB2."""

    may_be_iob1: bool
    has_free_b: bool = False
    has_names: bool = False


class Cleaner:
    """Turns each answer's marks or tags into checked spans, under the user's names and labels.

    Attributes
    ----------
    labels, annotators : dict
        The first place of each.
    n_votes : int
    """

    def __init__(self, context: Context) -> None:
        self.settings = settings = context.settings
        self.summary = context.summary
        self.labels: dict[str, Place] = {}
        self.annotators: dict[str, Place] = {}
        self.n_votes = 0
        self._aliases = {str(name): alias for name, alias in settings.aliases.items()}
        self._label_map = {str(label): new for label, new in settings.label_map.items()}
        self._known: set[str] = set()
        self._names: dict[str, str | None] = {}
        self._pseudo = {"INITIAL_CAS"} if context.purpose == "answers" else {"INITIAL_CAS", CURATOR}
        self._habits: dict[str, _Habits] = {}

    def clean(self, record: Record, owner: str, may_be_iob1: bool = False) -> None:
        """Clean a record in place. Answers that name nobody are `owner`'s."""
        if (habits := self._habits.get(record.place.path)) is None:
            habits = self._habits[record.place.path] = _Habits(may_be_iob1)
        if record.meta:
            _read_meta(record)
        kept, offsets = [], None
        for answer in record.answers:
            if not self._read_name(answer, owner, habits):
                continue
            if answer.skipped:
                answer.marks, answer.tags, answer.covers = (), None, None
            elif answer.tags is not None:
                self._read_tags(answer, len(record.tokens or ()), habits)
            elif answer.marks or answer.covers:
                unit = self.settings.offsets
                offsets = offsets or Offsets(record.content, record.unit, unit, self.summary)
                self._read_marks(answer, offsets)
            if answer.spans:
                self._read_labels(answer)
            elif answer.covers == []:
                continue
            elif self.settings.empty == "unseen" and not answer.skipped:
                self.summary.add(Event.EMPTY_UNSEEN, answer.place)
                continue
            self.annotators.setdefault(answer.annotator or "", answer.place)
            self.n_votes += not answer.skipped
            kept.append(answer)
        record.answers = kept

    def is_iob1(self, path: str) -> bool:
        """Say whether a file, read to its end, has proved to be in IOB1."""
        return self._habits[path].may_be_iob1 and not self._habits[path].has_free_b

    def finish(self) -> None:
        """Raise the doubts that only the whole input can show."""
        for noun, names, flag in [
            ("labels", self.labels, "--map-label"),
            ("annotators", self.annotators, "--alias"),
        ]:
            spellings: dict[str, str] = {}
            for name, place in names.items():
                if (first := spellings.setdefault(squeeze(name).casefold(), name)) != name:
                    self.summary.doubt(
                        f"The {noun} {first!r} and {name!r} differ only by case or spaces",
                        f"If they are one, use {flag} '{name}={first}'",
                        place,
                    )
        if self.labels and all(label.isdigit() for label in self.labels):
            warn("All labels are numbers. To give them names, use --map-label NUMBER=NAME.")
        seen = {*self._names, *(self._aliases.get(name, name) for name in self._names)}
        for name in sorted(set(map(str, self.settings.exclude)) - seen):
            warn(f"There is no annotator {name!r} to exclude.")

    def _read_name(self, answer: Answer, owner: str, habits: _Habits) -> bool:
        """Give an answer its annotator's final name, and say whether it is to be kept."""
        if given := answer.annotator:
            habits.has_names = True
        else:
            given = owner
            self.summary.add(Event.UNNAMED, answer.place, habits.has_names)
        if given not in self._names:
            name = self._aliases.get(given, given)
            excluded = {given, name} & set(map(str, self.settings.exclude))
            self._names[given] = None if excluded or name in self._pseudo else name
        answer.annotator = self._names[given]
        if answer.annotator is None:
            self.summary.add(
                Event.PSEUDO if given in self._pseudo else Event.EXCLUDED, answer.place
            )
        return answer.annotator is not None

    def _read_tags(self, answer: Answer, length: int, habits: _Habits) -> None:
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
        habits.may_be_iob1 |= tagging.touching
        habits.has_free_b |= tagging.free

    def _read_marks(self, answer: Answer, offsets: Offsets) -> None:
        _check_covers(answer, len(offsets.text))
        answer.spans = [
            (start, end, mark.label)
            for mark in offsets.resolve(answer.marks, answer.place)
            if mark is not None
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
        if not self._label_map and self._known.issuperset(map(_LABEL, answer.spans)):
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
            self._known.add(label)
            if len(self.labels) > limits.MAX_LABELS:
                raise answer.place.error(
                    f"There are more labels than the limit of {limits.MAX_LABELS:,}",
                    "Check that the right field is read as the label; see --span-field",
                )
        answer.spans, answer.strays = spans, strays


def _read_meta(record: Record) -> None:
    """Recognise the id that our tasks carry through a tool, and drop their other fields."""
    meta = record.meta
    if any(type(value) in (list, dict) for value in meta.values()):
        check_nesting(meta, record.place)
    if any(key.startswith(PREFIX) for key in meta):
        if type(name := meta.get(ID_KEY)) in (str, int) and name != "":
            record.id, record.id_kind = name, "own"
        record.meta = {key: value for key, value in meta.items() if not key.startswith(PREFIX)}


def _check_covers(answer: Answer, length: int) -> None:
    for start, end in answer.covers or ():
        if not 0 <= start < end <= length:
            raise answer.place.error(
                f"The range {start}-{end} in 'covers' is empty or lies beyond the document"
            )
