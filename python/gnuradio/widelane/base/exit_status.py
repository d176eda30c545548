"""Makes a program that Companion or grcc wrote fail when one of our blocks does.

GNU Radio cannot pass a block's error on to the program, which would end with status 0.
"""

import atexit
import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress

FAILED = 3  # as for the command
_DRAIN_S = 1.0  # for other blocks to take the last messages of the one that failed
_exits_on_failure = False
_unhandled: set[Exception] = set()


def exit_on_failure() -> None:
    """End this program with status 3 if a block fails, unless its raise_error() is called.

    Each block's definition puts this call among the imports of a generated program.
    """
    global _exits_on_failure
    if not _exits_on_failure:
        atexit.register(_exit_if_failed)
    _exits_on_failure = True


def note_failure(error: Exception, *, has_streams: bool) -> None:
    """A block has failed.

    One with output streams ends those behind it, once they have taken all that it made. Any other
    could leave the flowgraph running for ever, so the program is told to stop.
    """
    if _exits_on_failure:
        _unhandled.add(error)
        if not has_streams:
            timer = threading.Timer(_DRAIN_S, _stop_program, [error])
            timer.daemon = True
            timer.start()


def note_handled(error: Exception) -> None:
    """The program has been given this error, and so decides its own exit status."""
    _unhandled.discard(error)


def _stop_program(error: Exception) -> None:
    """A generated program answers SIGTERM by stopping its flowgraph and waiting for it."""
    main = threading.main_thread()
    has_handler = callable(signal.getsignal(signal.SIGTERM))
    if error in _unhandled and main.is_alive() and has_handler:
        assert main.ident is not None
        signal.pthread_kill(main.ident, signal.SIGTERM)


def _exit_if_failed() -> None:
    """An exit handler can change the status only by ending the process itself."""
    if _unhandled:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        ctypes.CDLL(None).fflush(None)  # what GNU Radio's own blocks have buffered
        os._exit(FAILED)
