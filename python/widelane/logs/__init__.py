"""Results that are written as they come, such as NMEA and RTCM, to a file or another program."""

from widelane.logs.choice import Log, open_log
from widelane.logs.file_log import FileLog
from widelane.logs.serial_port import is_serial_port

__all__ = ["FileLog", "Log", "is_serial_port", "open_log"]
