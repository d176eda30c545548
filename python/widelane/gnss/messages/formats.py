"""The navigation messages that can be read, by the names that signals give them."""

from collections.abc import Callable
from dataclasses import dataclass

from widelane.gnss.messages import cnav, lnav
from widelane.gnss.messages.cnav_framer import CnavFramer
from widelane.gnss.messages.fields import Decoded, Frame
from widelane.gnss.messages.framer import Framer
from widelane.gnss.messages.lnav_framer import LnavFramer


@dataclass(frozen=True, kw_only=True)
class MessageFormat:
    """How one navigation message is read.

    Attributes:
        framer: Finds its frames in a channel's prompts.
        decode: Takes a PRN, a new frame, and that satellite's earlier frames by id, to which it
            adds the new one.
        fits_rinex_3: Whether a RINEX 3 navigation file can hold its ephemerides.
    """

    framer: type[Framer]
    decode: Callable[[int, Frame, dict[int, Frame]], Decoded]
    fits_rinex_3: bool


FORMATS = {
    "LNAV": MessageFormat(framer=LnavFramer, decode=lnav.decode, fits_rinex_3=True),
    "CNAV": MessageFormat(framer=CnavFramer, decode=cnav.decode, fits_rinex_3=False),
}
