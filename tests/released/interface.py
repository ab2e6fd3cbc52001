"""List the public interface of whichever seqcrowd is imported, a fact a line.

``interface.txt`` holds what it listed at commit 3d50a8c, and is never regenerated.
"""

import inspect

import typer

import seqcrowd
from seqcrowd.cli.main import build_app
from seqcrowd.corpora.importing.settings import Settings
from seqcrowd.data import consensus, corpus

# The records that public methods return, though the first release did not export them.
RECORDS = (corpus.Vote, consensus.ConsensusDocument, consensus.ConsensusSpan, consensus.Rival)


def exported(module=seqcrowd):
    """Yield each public class and function with its name."""
    for name in getattr(module, "__all__", ()):
        if inspect.ismodule(value := getattr(module, name)):
            yield from exported(value)
        else:
            yield f"{module.__name__}.{name}", value


def own_members(kind):
    """Yield the public members that seqcrowd's own classes give a class."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("seqcrowd")]
    for name in sorted({name for base in bases for name in vars(base) if name[0] != "_"}):
        yield name, getattr(kind, name)


def parameters(function):
    """Spell a signature's parameters: ``=`` marks a default, and ``*`` the first keyword."""
    given = inspect.signature(function).parameters.values()
    words = {
        kind: [x.name + "=" * (x.default is not x.empty) for x in given if x.kind == kind]
        for kind in (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    }
    positional, keywords = words.values()
    if any(x.kind == x.VAR_KEYWORD for x in given):
        keywords.append("**")
    return [*positional, "*", *keywords]


def flags(command, name):
    yield (
        name,
        [flag for x in command.params for flag in (*x.opts, *x.secondary_opts) if flag[0] == "-"],
    )
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{name}:{word}")


def facts():
    """Yield the kind, the name and the words of each fact."""
    for name, value in (*exported(), *((kind.__name__, kind) for kind in RECORDS)):
        if hasattr(value, "_fields"):
            yield "tuple", name, list(value._fields)
        elif not (inspect.isclass(value) and issubclass(value, Exception | dict)):
            yield "call", name, parameters(value)
        if inspect.isclass(value):
            members = dict(own_members(value))
            yield "has", name, list(members)
            for member, method in members.items():
                if inspect.isfunction(method) or inspect.ismethod(method):
                    yield "call", f"{name}.{member}", parameters(method)
    yield "call", "settings-of-read", parameters(Settings)
    for name, words in flags(typer.main.get_command(build_app()), "seqcrowd"):
        yield "flags", name, words


if __name__ == "__main__":
    for kind, name, words in facts():
        print(kind, name, *words)
