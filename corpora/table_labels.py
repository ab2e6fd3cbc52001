"""Item labels in a table: a row for each label, or a row for each task and a column per worker."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from seqcrowd.corpora.table_cells import (
    as_text,
    find_column,
    listed,
    match_columns,
    read_numbers,
)
from seqcrowd.corpora.table_reading import Table, read_table
from seqcrowd.errors import InputError, check_choice, warn
from seqcrowd.storage.atomic import PathLike

_WHOLE = re.compile(r"^(-?\d+)[.,]0+$")
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")


class ItemLabels(NamedTuple):
    """Three columns of equal length."""

    task: list[Any]
    worker: list[Any]
    label: list[Any]


@dataclass(frozen=True, kw_only=True)
class LabelReader:
    """How to read tables of labels.

    Parameters
    ----------
    task, worker, label : str, optional
        Names of the columns; by default the usual ones are tried, in any case.
    layout : {"auto", "long", "wide"}
        ``wide`` has a column for each worker. ``auto`` takes a table to be wide if it has neither
        a worker nor a label column, and no task twice.
    kind : {"class", "ordinal", "number"}
        Classes stay as they are spelt. So do grades, which without `order` must spell numbers.
    order : sequence of str
        The grades, lowest first.
    missing : sequence of str
        Cells that stand for no label, besides empty ones.
    ignore : sequence of str
        Columns of a wide table that are not workers.
    anonymous : bool
        Accept a long table without a worker column.
    """

    task: str | None = None
    worker: str | None = None
    label: str | None = None
    layout: str = "auto"
    kind: str = "class"
    order: Sequence[str] = ()
    missing: Sequence[str] = ()
    ignore: Sequence[str] = ()
    anonymous: bool = False
    encoding: str | None = None

    def read(self, path: PathLike) -> ItemLabels:
        """Read a crowd's labels."""
        check_choice("layout", self.layout, ("auto", "long", "wide"))
        table = read_table(path, encoding=self.encoding, is_header=self._is_header)
        if not table.lines:
            raise table.error("There are no rows below the header", "Check the export")
        task, worker, label = (find_column(table, role, name) for role, name in self._roles.items())
        if self.layout == "wide" or (self.layout == "auto" and worker is None and label is None):
            return self._read_wide(table, task)
        tasks, labels = _required(table, "task", task), _required(table, "label", label)
        nobody = [""] * len(tasks) if self.anonymous and worker is None else None
        workers = nobody or _required(table, "worker", worker)
        return self._labelled(table, ItemLabels(tasks, workers, labels), range(len(tasks)))

    def read_known(self, path: PathLike, crowd: ItemLabels) -> dict[Any, Any]:
        """Read true answers by task, spelling ids and labels as `crowd` does."""
        table = read_table(path, encoding=self.encoding, is_header=self._is_header)
        tasks, labels = (
            _required(table, role, _either_name(table, role, self._roles[role]))
            for role in ("task", "label")
        )
        found = self._labelled(table, ItemLabels(tasks, tasks, labels), range(len(tasks)))
        tasks = _spelt_as(found.task, crowd.task)
        labels = found.label if self.kind == "number" else _spelt_as(found.label, crowd.label)
        known: dict[Any, Any] = {}
        for task, label in zip(tasks, labels, strict=True):
            if known.setdefault(task, label) != label:
                raise table.error(f"Task {task!r} has two different answers", "Keep one")
        if self.kind == "class" and (new := set(labels) - set(crowd.label)):
            warn(f"{table.path} has answers that no worker gave: {listed(sorted(map(str, new)))}.")
        return known

    def grades(self, crowd: ItemLabels) -> list[Any]:
        """Return `order`, in the types that `crowd` has."""
        return _spelt_as(list(self.order), crowd.label)

    @property
    def _roles(self) -> dict[str, str | None]:
        return {"task": self.task, "worker": self.worker, "label": self.label}

    def _is_header(self, cells: list[str]) -> bool:
        return sum(bool(match_columns(cells, *role)) for role in self._roles.items()) > 1

    def _read_wide(self, table: Table, task: int | None) -> ItemLabels:
        if task is None and not table.names[0]:  # An index, as pandas and R write it.
            task = 0
        if task is None and self.layout == "auto":
            raise _lacking(table, "task")
        tasks = range(len(table.lines)) if task is None else table.columns[task]
        if self.layout == "auto" and len(set(map(as_text, tasks))) < len(tasks):
            raise _lacking(table, "worker")
        if task is None:
            warn(f"{table.path} has no task column, so its rows are numbered from 0.")
        workers = [i for i, name in enumerate(table.names) if i != task and name not in self.ignore]
        if aside := [i for i in workers if not table.names[i] or _is_about_task(table, i)]:
            warn(f"{table.path}: not taken as workers: {listed(table.names[i] for i in aside)}.")
        places = [
            (row, i)
            for row in range(len(tasks))
            for i in workers
            if i not in aside and table.columns[i][row] is not None
        ]
        found = ItemLabels(
            [tasks[row] for row, _ in places],
            [table.names[i] for _, i in places],
            [table.columns[i][row] for row, i in places],
        )
        if empty := len(tasks) - len({row for row, _ in places}):
            warn(f"{table.path}: left out {empty:,} of {len(tasks):,} rows, which have no label.")
        if self.kind == "class" and "NA" in found.label and "NA" not in self.missing:
            warn(f"{table.path}: NA counts as a label. If it marks a gap, add --missing NA.")
        return self._labelled(table, found, [row for row, _ in places])

    def _labelled(self, table: Table, found: ItemLabels, rows: Sequence[int]) -> ItemLabels:
        """Check the cells, and leave out those that hold no label."""
        for role, cells in zip(found._fields, found, strict=True):
            if nested := {list, dict} & set(map(type, cells)):
                row = next(r for r, cell in zip(rows, cells, strict=True) if type(cell) in nested)
                raise table.error(f"The {role} is a list or an object", "Give one value", row)
        labels = found.label
        if self.missing:
            labels = [None if as_text(cell) in self.missing else cell for cell in labels]
        if self.kind == "number":
            labels = [n if n == n else None for n in read_numbers(table, labels, rows).tolist()]
        elif self.order:
            self._check_grades(table, labels, rows)
        elif self.kind == "ordinal":
            labels = _grades(table, labels, rows)
        kept = [i for i, label in enumerate(labels) if label is not None]
        if not kept:
            raise table.error("There are no labels", "Check the export, and the label column")
        if empty := len(labels) - len(kept):
            warn(f"{table.path}: left out {empty:,} of {len(labels):,} labels, which are missing.")
        tasks, workers, labels = ([cells[i] for i in kept] for cells in (*found[:2], labels))
        for role, cells in ("task", tasks), ("worker", workers):
            if None in cells:
                row = rows[kept[cells.index(None)]]
                raise table.error(f"This row has no {role}", "Fill it in, or delete the row", row)
        if self.kind == "class":
            labels = _unified(labels, table.path)
        return ItemLabels(tasks, workers, labels)

    def _check_grades(self, table: Table, labels: list[Any], rows: Sequence[int]) -> None:
        for label in dict.fromkeys(labels):
            if label is not None and as_text(label) not in self.order:
                cause = f"{label!r} is not among the grades {listed(self.order)}"
                raise table.error(cause, "Correct it, or add it", rows[labels.index(label)])


def _either_name(table: Table, role: str, stated: str | None) -> int | None:
    """Find a column by the name that the crowd's table uses, or else by a usual one."""
    return find_column(table, role, stated if match_columns(table.names, role, stated) else None)


def _required(table: Table, role: str, column: int | None) -> list[Any]:
    if column is None:
        raise _lacking(table, role)
    return list(table.columns[column])


def _lacking(table: Table, role: str) -> InputError:
    return table.error(
        f"Cannot tell which column holds the {role}, among {listed(table.names)}",
        f"Name it with --{role}-column. For a column per worker, use --layout wide",
    )


def _is_about_task(table: Table, column: int) -> bool:
    """Whether a column of a wide table describes the task, as its text or its gold label does."""
    name = table.names[column]
    notes = ("gold", "truth", "comment", "comments", "note", "notes", "url", "date")
    return name.casefold() in notes or bool(match_columns([name], "task"))


def _spelt_as(cells: list[Any], model: list[Any]) -> list[Any]:
    spelling = {as_text(cell): cell for cell in set(model)}
    return [spelling.get(as_text(cell), cell) for cell in cells]


def _grades(table: Table, cells: list[Any], rows: Sequence[int]) -> list[Any]:
    """Give grades of equal value one spelling: the shortest, with a point for a decimal comma."""
    numbers = read_numbers(
        table, cells, rows, "Name the grades with --order, lowest first"
    ).tolist()
    given = {cell: n for cell, n in zip(cells, numbers, strict=True) if n == n}
    spelling: dict[float, Any] = {}
    for cell in sorted(given, key=lambda cell: len(str(cell))):
        plain = not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell)
        spelling.setdefault(given[cell], cell if plain else as_text(given[cell]))
    return [spelling.get(number) for number in numbers]


def _unified(labels: list[Any], path: str) -> list[Any]:
    """Merge ``1.0`` into ``1`` if both occur, as they do when a column with gaps was saved."""
    texts = {label: as_text(label) for label in dict.fromkeys(labels)}
    distinct = {text: label for label, text in texts.items()}
    same = {label: distinct.get(_WHOLE.sub(r"\1", t), distinct[t]) for label, t in texts.items()}
    if merged := [label for label, other in same.items() if label != other]:
        warn(f"{path}: took {merged[0]!r} as {same[merged[0]]!r}, and likewise any others.")
    folded: dict[str, str] = {}
    for text in distinct:
        if (first := folded.setdefault(text.casefold(), text)) != text:
            warn(f"{path}: {first!r} and {text!r} differ only in case, and count as two labels.")
            break
    return [same[label] for label in labels]
