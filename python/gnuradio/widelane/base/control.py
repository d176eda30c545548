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
WORK_DONE = -1  # what work() returns to end its stream
# The first drops are all logged, and then only a sample of them, so that a log stays readable.
_LOGGED_DROPS = 10
_DROPS_PER_LATER_LOG = 1000
log = logging.getLogger("widelane")  # GNU Radio's own logger writes to standard output


def listen(block: Any, port: str, handle: Callable[[str, Pmt], None]) -> None:
    """Give a plain block a message input, whose messages go to `handle(port, message)`."""
    handler: Any = partial(handle, port)
    handler.__name__ = f"handle_{port}"  # GNU Radio looks handlers up by name
    setattr(block, handler.__name__, handler)
    block.message_port_register_in(symbol(port))
    block.set_msg_handler(symbol(port), handler)


class Controlled:
    """A block whose errors are caught, and whose setters take effect on its own thread.

    Args:
        title: The block's name in logs and errors.
        handlers: The function that takes the messages of each message input. If one raises
            InputError, its message is logged and dropped, and the block goes on.

    Attributes:
        error: What ended the block, or None. It has been logged, and raise_error() raises it.
    """

    def __init__(self, title: str, handlers: Handlers | None = None) -> None:
        self.title = title
        self.error: Exception | None = None
        self._handlers = handlers or {}
        self._drops = 0
        self._waiting_changes: deque[tuple[str, Callable[[], None]]] = deque()
        self._made_changes: dict[str, Callable[[], None]] = {}  # the last of each setting

    def raise_error(self) -> None:
        """Raise the error that ended the block, if there was one. Call it after the run."""
        if self.error is not None:
            exit_status.note_handled(self.error)
            raise self.error

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Keep an exception as the block's error. In the scheduler it would hang the program."""
        try:
            yield
        except Exception as error:
            if self.error is None:
                self._record_failure(error)

    def _record_failure(self, error: Exception) -> None:
        self.error = error
        cause = explain(error)
        is_our_fault = not cause  # only then is a traceback of any use
        log.error("%s stopped: %s", self.title, cause or error, exc_info=is_our_fault)
        has_streams = self.output_signature().max_streams() > 0  # type: ignore[attr-defined]
        exit_status.note_failure(error, has_streams=has_streams)

    def _receive(self, port: str, message: Pmt) -> None:
        if self.error is not None:
            return
        with self._guard():
            self._make_changes()
            try:
                self._handlers[port](message)
            except InputError as error:
                article = "an" if port[0] in "aeiou" else "a"
                self._drop(f"{article} {port} message", error)

    def _drop(self, what: str, error: InputError) -> None:
        """Report that a damaged message or tag is passed over."""
        self._drops += 1
        if self._drops <= _LOGGED_DROPS or self._drops % _DROPS_PER_LATER_LOG == 0:
            log.warning("%s dropped %s: %s", self.title, what, error)

    def _later(self, setting: str, change: Callable[[], None]) -> None:
        """Have the block's own thread make a change, since setters run on another."""
        self._waiting_changes.append((setting, change))

    def _make_changes(self) -> None:
        """Make the changes that setters have asked for. A bad value is logged and ignored."""
        while self._waiting_changes:
            setting, change = self._waiting_changes.popleft()
            try:
                change()
                self._made_changes[setting] = change
            except InputError as error:
                log.warning("%s keeps its %s: %s", self.title, setting, error)

    def _repeat_changes(self) -> None:
        """Bring a new engine up to date with the setters called so far."""
        for change in self._made_changes.values():
            change()
