"""Who can work in a round, and how much."""

from collections.abc import Iterable, Mapping

import numpy as np

from seqcrowd.active.situation import Roster
from seqcrowd.errors import InputError

Names = Roster | Iterable[str]


def as_roster(names: Names) -> dict[str, int | None]:
    """Return capacities by name, given them or only the names."""
    if isinstance(names, str):
        names = [names]
    given = names if isinstance(names, Mapping) else dict.fromkeys(names)
    if not given:
        raise InputError("The roster is empty", "Name at least one annotator")
    if not all(str(name).strip() for name in given):
        raise InputError("An annotator on the roster has no name")
    return {str(name): as_capacity(capacity) for name, capacity in given.items()}


def as_capacity(capacity: object) -> int | None:
    """Return a number of assignments, or None for no limit; refuse anything else."""
    if capacity is None:
        return None
    if not isinstance(capacity, int | np.integer) or capacity < 0:
        raise InputError(f"A capacity is {capacity!r}", "Give a whole number of assignments")
    return int(capacity)
