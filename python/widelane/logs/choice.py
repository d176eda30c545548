"""The kind of log that a name stands for."""

import os
import stat
from pathlib import Path

from widelane.address import Address, as_address
from widelane.errors import InputError
from widelane.files import STANDARD_OUTPUT, STANDARD_OUTPUT_FD, is_pipe_or_device
from widelane.logs.file_log import FileLog
from widelane.logs.pipe_log import PipeLog
from widelane.logs.serial_port import check_baud
from widelane.logs.server import Server
from widelane.settings.common import BAUD

Log = FileLog | PipeLog | Server


def open_log(
    name: str | os.PathLike[str] | Address, kind: str, *, overwrite: bool, baud: int = BAUD.default
) -> Log:
    """A log of NMEA, RTCM or JSON Lines.

    Args:
        name: A file, a pipe, a serial port, - for standard output, or tcp://HOST:PORT to listen on.
        kind: Which of the three it holds.
        overwrite: Whether to replace an old file. Otherwise it is added to.
        baud: The speed of a serial port; 0 leaves it as it is.
    """
    baud = check_baud(baud)
    if isinstance(name, Address):
        return Server(name, kind)
    if address := as_address(name):
        return Server(address, kind)
    path = Path(name)
    if path.parent == Path("/dev") and not path.exists():  # root could make a plain file there
        raise InputError(f"there is no device {path}: is it plugged in?")
    if path == STANDARD_OUTPUT:
        is_file = stat.S_ISREG(os.fstat(STANDARD_OUTPUT_FD).st_mode)
    else:
        is_file = not is_pipe_or_device(path)
    return FileLog(path, kind, overwrite=overwrite) if is_file else PipeLog(path, baud)
