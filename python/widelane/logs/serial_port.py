"""Sets up a serial port to pass bytes as they are."""

import os
import termios
import tty

from widelane.errors import InputError
from widelane.settings.common import BAUD

_SPEEDS = {
    int(name[1:]): code
    for name, code in vars(termios).items()
    if name.startswith("B") and name[1:].isdigit()
}
_BITS_PER_BYTE = 10  # with its start and stop bits


def check_baud(baud: int) -> int:
    """Return the speed, or raise InputError if ports do not have it."""
    if BAUD.check(baud) not in _SPEEDS:
        raise InputError(f"baud must be a standard speed, such as 9600 or 115200, not {baud}")
    return int(baud)


def is_serial_port(descriptor: int) -> bool:
    """Whether it is a terminal device, but not the terminal that the program was started from."""
    if not os.isatty(descriptor):
        return False
    try:
        os.tcgetpgrp(descriptor)
    except OSError:
        return True
    return False


def set_up(descriptor: int, baud: int) -> int:
    """Make the port raw, 8N1 and without flow control, and return the bytes that it sends a second.

    A `baud` of 0 keeps its speed.
    """
    mode = termios.tcgetattr(descriptor)
    mode[tty.IFLAG] = mode[tty.OFLAG] = mode[tty.LFLAG] = 0
    mode[tty.CFLAG] &= ~(termios.CSIZE | termios.PARENB | termios.CSTOPB | termios.CRTSCTS)
    mode[tty.CFLAG] |= termios.CS8 | termios.CLOCAL
    if baud:
        mode[tty.ISPEED] = mode[tty.OSPEED] = _SPEEDS[baud]
    try:
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
    except termios.error as error:
        raise OSError(*error.args) from error
    bauds = {code: speed for speed, code in _SPEEDS.items()}
    return bauds.get(mode[tty.OSPEED], max(_SPEEDS)) // _BITS_PER_BYTE
