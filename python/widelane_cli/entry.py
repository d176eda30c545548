"""The command group, and how each kind of ending becomes an exit status."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

import click

import widelane
from widelane.errors import explain
from widelane.files import discard_unfinished
from widelane_cli.common.companion import grc, grcc
from widelane_cli.common.flowgraph import ending_signals
from widelane_cli.common.output import LogHandler
from widelane_cli.doctor.command import doctor
from widelane_cli.dvbt.commands import dvbt
from widelane_cli.gps.commands import gps
from widelane_cli.mmwave.commands import mmwave
from widelane_cli.sar.commands import sar
from widelane_cli.wifi.commands import wifi

BAD_INPUT, FAILED = 2, 3  # a command itself returns 0, or NO_SIGNAL
INTERRUPTED = 128 + signal.SIGINT  # as a shell reports Ctrl-C
_GRACE_S = 1.6  # from a signal to a forced exit, so that every command ends within 2 s
_has_failed = threading.Event()
_was_interrupted = threading.Event()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(widelane.__version__, prog_name="widelane")
def widelane_command() -> None:
    """Fast, complete software receivers."""


widelane_command.add_command(doctor)
widelane_command.add_command(dvbt)
widelane_command.add_command(gps)
widelane_command.add_command(grc)
widelane_command.add_command(grcc)
widelane_command.add_command(mmwave)
widelane_command.add_command(sar)
widelane_command.add_command(wifi)


def main() -> NoReturn:
    """Run the command, and turn any error into one line and an exit status."""
    # Our matrices are tiny, and idle BLAS threads spin on cores that the receiver needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("widelane")
    log.addHandler(LogHandler())
    log.setLevel(logging.INFO)
    _watch_for_interrupt()
    try:
        status = widelane_command.main(prog_name="widelane", standalone_mode=False)
        sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", INTERRUPTED)
    except click.ClickException as error:
        _fail(error.format_message(), BAD_INPUT)
    except widelane.InputError as error:
        _fail(str(error), BAD_INPUT)
    except BrokenPipeError as error:
        _fail(f"{error.filename or 'standard output'} was closed", FAILED)
    except ImportError as error:
        _fail(f"{error}; `widelane doctor` checks the install", FAILED)
    except Exception as error:
        one_line = " ".join(str(error).split())
        _fail(explain(error) or f"{type(error).__name__}: {one_line}", FAILED)
    except SystemExit:  # click's answer to a closed pipe is status 1, which here means no signal
        _fail("standard output was closed", FAILED)
    gc.freeze()  # which spares the exit a search of all modules for garbage
    sys.exit(status or 0)


def _watch_for_interrupt() -> None:
    """Take SIGTERM and SIGHUP for Ctrl-C, and make sure that the process ends soon after any.

    Python runs a signal's handler only when the main thread is back in Python, which a long kernel
    or an output that nobody reads can put off for ever. But it writes the signal's number to the
    wake-up pipe at once, and a thread of our own watches that.
    """
    endings = ending_signals()
    for number in endings:
        signal.signal(number, signal.default_int_handler)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def watch() -> None:
        while os.read(reader, 1)[0] not in endings:
            pass
        _was_interrupted.set()
        time.sleep(_GRACE_S)
        discard_unfinished()
        if not _has_failed.is_set():  # or else the main thread has given its own reason
            with suppress(OSError):
                os.write(2, b"widelane: interrupted\n")
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


def _fail(message: str, status: int) -> NoReturn:
    _has_failed.set()
    has_broken = status == FAILED
    if _was_interrupted.is_set():  # a hang-up also makes writing fail
        status = INTERRUPTED
    is_help_text = message.startswith("Usage:")
    try:
        print(message if is_help_text else f"widelane: {message}", file=sys.stderr)
    except OSError:  # the terminal has hung up
        os._exit(status)
    if has_broken:  # a broken standard output would otherwise fail again on the way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
