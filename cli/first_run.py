"""A first run compiles the kernels: say so, and share the work with a second process."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from seqcrowd.cli.terminal import say
from seqcrowd.execution.shards import count_threads
from seqcrowd.sequence import warm_up


@contextmanager
def compiling(method: str | None = None, n_jobs: int | None = None) -> Iterator[None]:
    """Have the kernels of a span method ready after the block, in which the input may be read."""
    listener = _FirstCompilation(count_threads(n_jobs) > 1, with_tagger=method in (None, "auto"))
    try:
        if method not in ("mv", "span-vote"):
            with event.install_listener("numba:compile", listener):
                warm_up.warm_up_chain()
        yield
        if listener.helper is not None:
            listener.helper.wait()  # If it failed, this process compiles what is missing.
    finally:
        if listener.helper is not None:
            listener.helper.kill()  # Numba writes its cache atomically.
            listener.helper.wait()


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Waits for a kernel that is not in the cache, and then has a helper compile the others."""

    def __init__(self, use_helper: bool, with_tagger: bool) -> None:
        self.helper: subprocess.Popen[bytes] | None = None
        self._use_helper, self._has_started = use_helper, False
        self._arguments = ["tagger"] if with_tagger else []

    def on_start(self, compilation: event.Event) -> None:
        if self._has_started:
            return
        self._has_started = True
        if compilation.data["dispatcher"].stats.cache_path is None:
            say("Compiling for this machine. To keep the result, set NUMBA_CACHE_DIR to a folder.")
            return
        say("Compiling for this machine, which only the first run has to wait for.")
        if self._use_helper:
            command = [sys.executable, "-P", "-m", warm_up.__name__, *self._arguments]
            silence = subprocess.DEVNULL
            self.helper = subprocess.Popen(command, stdin=silence, stdout=silence, stderr=silence)

    def on_end(self, compilation: event.Event) -> None:
        pass
