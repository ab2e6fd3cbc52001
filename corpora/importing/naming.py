"""Name the annotator of each file from the layout of files and folders."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from seqcrowd.data.arrays import Ints

_SPLITS = "train|training|dev|val|valid|validation|test"
_PIECES = "doc|document|part|batch|shard|chunk|split"
_DATE = r"\d{4}-\d\d-\d\d(?:[-_T ]\d\d(?:[-_:.]?\d\d){1,2})?|20\d{6}(?:[-_T]?\d{4,6})?|1\d{9,12}"
# Words for a part of a corpus, for a version of it, and for what is neither nor a person.
_PART = f"{_SPLITS}|{_PIECES}|docs|documents|of"
_VERSION = (
    f"{_DATE}|export|exported|exports|project|round|v|version|copy|backup|final|fixed|corrected"
    "|corrections|revised|updated|old|new|latest|first|second|earlier|later|before|after"
    "|(?:mon|tues|wednes|thurs|fri|satur|sun)day|day|week|month"
)
_NEUTRAL = (
    r"(?=[a-f]*\d)[0-9a-f]{8,}|\d+|at|all|data|dataset|corpus|file|text|texts|task|tasks|in|input"
    "|out|output|result|results|annotation|annotations|annotated|label|labels|labell?ed|studio|min"
    "|ner|spans|ents|sc|json|jsonl|conll|csv|sheet|tabelle|feuil|hoja|foglio|blad|planilha|лист"
)
_ARCHIVE = re.compile(r"(\.(zip|tar|tgz|gz))+$", re.IGNORECASE)
_WORD = re.compile(rf"{_DATE}|(?=[a-f]*\d)[0-9a-f]{{8,}}(?![^\W_])|[^\W\d_]+|\d+")
_SEPARATOR = re.compile(r"[-_. ]+")
_PART_OR_DATE = re.compile(
    rf"(?:^|[-_. ]+)(?:{_SPLITS}|(?:{_PIECES})[-_ ]?\d+|{_DATE})(?=$|[-_. ])", re.IGNORECASE
)
_VERSION_MARK = re.compile(
    rf"(?:^|[-_. ]+)(?:(?:{_VERSION})\d*|\(\d+\))(?=$|[-_. ])", re.IGNORECASE
)
# Sentences recur, so this share of documents may be in two files of one person.
_CHANCE_OVERLAP = 0.02


def is_artefact(name: str) -> bool:
    """Say whether a name is that of a split, a shard, a document or a version, not of a person.

    >>> [is_artefact(name) for name in ("train", "data-00000-of-00002", "export 2025-03-04", "jo")]
    [True, True, True, False]
    """
    words = _WORD.findall(name.lower())
    return all(re.fullmatch(f"{_PART}|{_VERSION}|{_NEUTRAL}", word, re.I) for word in words)


def _is_part_or_version(name: str) -> bool:
    words = _WORD.findall(name.lower())
    return is_artefact(name) and any(re.fullmatch(f"{_PART}|{_VERSION}", w, re.I) for w in words)


def without_version(name: str) -> str:
    """Return ``anna`` for ``anna_final``, ``anna (1)`` and ``export-anna-2025-03-04``."""
    return _VERSION_MARK.sub("", name).strip("-_. ") or name


class FileLayout:
    """The paths of some files, and the ways in which they may name annotators.

    Attributes
    ----------
    stems, parents : list of str
        Each file's own name and that of its folder.
    people : list of str or None
        The innermost name on each path that may be a person's, below the folder that all share.
    shared : str
        The name for one person who made all the files.
    """

    def __init__(self, paths: Sequence[PurePosixPath]) -> None:
        folders = [[_ARCHIVE.sub("", part) for part in path.parent.parts[1:]] for path in paths]
        levels = zip(*folders, strict=False)
        depth = next((i for i, level in enumerate(levels) if len(set(level)) > 1), None)
        depth = min(map(len, folders), default=0) if depth is None else depth
        self._folders = [parts[depth:] for parts in folders]
        self.stems = [path.stem for path in paths]
        self.parents = [path.parent.name for path in paths]
        self.shared = (_innermost_person(folders[0][:depth]) if paths else None) or "dataset"
        shorter = [_PART_OR_DATE.sub("", stem).strip("-_. ") or stem for stem in self.stems]
        stems = shorter if len(set(shorter)) < len(set(self.stems)) else self.stems
        self.people = [
            _innermost_person([*parts, stem])
            for parts, stem in zip(self._folders, stems, strict=True)
        ]

    def per_file(self) -> list[str]:
        """Give each file a name of its own: its stem, after its folders if stems recur."""
        if len(set(self.stems)) == len(self.stems):
            return self.stems
        return ["/".join([*parts, stem]) for parts, stem in self._paths()]

    def per_folder(self, files: Ints, documents: Ints) -> list[str]:
        """Name files after the level of folders that least often holds a document twice."""
        return min(self._by_folder(), key=lambda names: _repeats(names, files, documents))

    def guess(self) -> list[str]:
        """Name each file's annotator by its path alone."""
        names = []
        for person, (folders, stem) in zip(self.people, self._paths(), strict=True):
            unclear = [name for name in (*folders, stem) if not _is_part_or_version(name)]
            if person or unclear:
                names.append(person or unclear[0])
            else:
                names.append(stem if any(self.people) else self.shared)
        return names

    def infer(self, files: Ints, documents: Ints) -> list[str]:
        """Name each file's annotator, given which files hold which documents.

        One person answers a document once, so the right names are those under which no document
        recurs. ``anna/story.tsv`` and ``story/anna.tsv`` are told apart in this way.

        Parameters
        ----------
        files, documents : array of shape (n_pairs,)
            The distinct pairs of a file's index and a document that it answers.
        """
        names = self.guess()
        overlaps = len(documents) - len(np.unique(documents))
        chance = _CHANCE_OVERLAP * len(documents)
        if not any(self.people) and overlaps <= chance:
            return [self.shared] * len(names)
        fitting = [
            people
            for people, rest in self._divisions()
            if 1 < len(set(people)) < len(people)
            and not all(map(is_artefact, people))
            and _repeats(people, files, documents) <= min(chance, overlaps / 2)
            and _repeats(rest, files, documents) >= 0.9 * overlaps > 0
        ]
        if fitting:
            return min(fitting, key=lambda people: len(set(people)))
        folders = [x for x in self._by_folder() if not any(map(_is_part_or_version, x))]
        return min([names, *folders], key=lambda x: _repeats(x, files, documents))

    def _paths(self) -> Iterator[tuple[list[str], str]]:
        return zip(self._folders, self.stems, strict=True)

    def _by_folder(self) -> list[list[str]]:
        """Return the names that the files get from each level of folders."""
        innermost = [
            _innermost_person(parts) or parent
            for parts, parent in zip(self._folders, self.parents, strict=True)
        ]
        depth = min(map(len, self._folders))
        return [innermost, *([parts[i] for parts in self._folders] for i in range(depth))]

    def _divisions(self) -> Iterator[tuple[list[str], list[str]]]:
        """Yield the ways to divide each path into a person's name and a document's."""
        for people in self._by_folder():
            yield people, self.stems
        words = [_SEPARATOR.split(stem) for stem in self.stems]
        for n in range(1, min(map(len, words))):
            yield ["_".join(w[:n]) for w in words], ["_".join(w[n:]) for w in words]
            yield ["_".join(w[-n:]) for w in words], ["_".join(w[:-n]) for w in words]


def _innermost_person(names: Sequence[str]) -> str | None:
    return next((name for name in reversed(names) if not is_artefact(name)), None)


def _repeats(names: Sequence[str], files: Ints, documents: Ints) -> int:
    """Count how often a document is in another file that has the same name."""
    numbers = np.unique(names, return_inverse=True)[1]
    return len(documents) - len(np.unique(documents * len(names) + numbers[files]))
