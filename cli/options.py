"""Groups of options that several commands share."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from seqcrowd.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random choices.")]

# The options of groups that most people need. Help shows them first, in this order.
_COMMON = ("output", "to", "method", "known", "format", "lang")


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass, whose fields Typer then sees as options of their own."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters.extend(inspect.signature(groups[parameter.name]).parameters.values())
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        built = {
            name: group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**built, **given)

    parameters = _common_first(parameters)
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    expanded.__signature__ = signature  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded


def _common_first(parameters: list[inspect.Parameter]) -> list[inspect.Parameter]:
    """Move the common options out of their groups' panels, to the top of the first panel."""
    by_name = {parameter.name: parameter for parameter in parameters}
    common = []
    for name in _COMMON:
        if name in by_name:
            parameter = by_name.pop(name)
            kind, option = get_args(parameter.annotation)
            option = copy.copy(option)
            option.rich_help_panel = None
            common.append(parameter.replace(annotation=Annotated[kind, option]))
    return [*common, *by_name.values()]


def parse_pairs(values: list[str] | None, flag: str, shape: str) -> dict[str, str]:
    """Read a repeatable ``KEY=VALUE`` option; `shape` is an example for the error message."""
    pairs = {}
    for value in values or []:
        key, equals, rest = value.partition("=")
        if not equals or not key:
            raise InputError(f"{flag} got {value!r}", f"Write it as {shape}")
        pairs[key] = rest
    return pairs
