"""What every block needs around its engine: errors that end the graph, and safe setters."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from gnuradio.widelane.base import exit_status
from gnuradio.widelane.base.messages import Pmt, symbol

from widelane import InputError
from widelane.errors import explain

Handlers = Mapping[str, Callable[[Pmt], None]]
WORK_DONE = -1
_LOGGED_DROPS = 10
log = logging.getLogger("widelane")  # GNU Radio's own logger writes to standard output


def listen(block: Any, port: str, handle: Callable[[str, Pmt], None]) -> None:
    """Give a plain block a message input."""
    handler: Any = partial(handle, port)
    handler.__name__ = f"handle_{port}"  # GNU Radio looks handlers up by name
    setattr(block, handler.__name__, handler)
    block.message_port_register_in(symbol(port))
    block.set_msg_handler(symbol(port), handler)


class Controlled:
    """`error` is what ended the block, or None. It has been logged; raise_error() raises it.

    A handler that raises InputError has its message logged and dropped.
    """

    def __init__(self, title: str, handlers: Handlers | None = None) -> None:
        self.title = title
        self._handlers = handlers or {}
        self._drops = 0
        self.error: Exception | None = None
        self._settings: dict[str, Callable[[], None]] = {}
        self._changes: deque[tuple[str, Callable[[], None]]] = deque()

    def raise_error(self) -> None:
        if self.error is not None:
            exit_status.note_handled(self.error)
            raise self.error

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """An exception that reached the scheduler would hang or abort the program."""
        try:
            yield
        except Exception as error:
            if self.error is None:
                self.error = error
                cause = explain(error)
                log.error("%s stopped: %s", self.title, cause or error, exc_info=not cause)
                has_streams = self.output_signature().max_streams() > 0  # type: ignore[attr-defined]
                exit_status.note_failure(error, has_streams=has_streams)

    def _receive(self, port: str, message: Pmt) -> None:
        if self.error is None:
            with self._guard():
                self._make_changes()
                try:
                    self._handlers[port](message)
                except InputError as error:
                    self._drop(f"{'an' if port[0] in 'aeiou' else 'a'} {port} message", error)

    def _drop(self, what: str, error: InputError) -> None:
        self._drops += 1
        if self._drops <= _LOGGED_DROPS or self._drops % 1000 == 0:
            log.warning("%s dropped %s: %s", self.title, what, error)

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
