"""What every block needs around its engine: errors that end the graph, and safe setters."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from widelane import InputError

WORK_DONE = -1
log = logging.getLogger("widelane")  # GNU Radio's own logger writes to standard output

# GNU Radio does not own its Python blocks, and crashes if one is collected. This holds each from
# its making until its flowgraph first stops.
_in_use: set["Controlled"] = set()


class Controlled:
    """`error` is what ended the block, or None. It has been logged; raise_error() raises it."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.error: Exception | None = None
        self._settings: dict[str, Callable[[], None]] = {}
        self._changes: deque[tuple[str, Callable[[], None]]] = deque()

    def raise_error(self) -> None:
        if self.error is not None:
            raise self.error

    def _hold(self) -> None:
        _in_use.add(self)

    def _let_go(self) -> None:
        _in_use.discard(self)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """An exception that reached the scheduler would hang or abort the program."""
        try:
            yield
        except Exception as error:
            if self.error is None:
                self.error = error
                expected = isinstance(error, InputError | OSError)
                log.error("%s stopped: %s", self.title, error, exc_info=not expected)

    def _later(self, setting: str, change: Callable[[], None]) -> None:
        """Have the block's own thread make a change, since setters run on another."""
        self._changes.append((setting, change))

    def _make_changes(self) -> None:
        while self._changes:
            setting, change = self._changes.popleft()
            try:
                change()
                self._settings[setting] = change
            except InputError as error:
                log.warning("%s keeps its %s: %s", self.title, setting, error)

    def _repeat_changes(self) -> None:
        """Bring a new engine up to date with the setters called so far."""
        for change in self._settings.values():
            change()
