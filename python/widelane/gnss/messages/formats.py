"""The navigation messages that can be read, by the names that signals give them."""

from collections.abc import Callable
from dataclasses import dataclass

from widelane.gnss.messages import beidou, cnav, galileo, lnav
from widelane.gnss.messages.beidou_framer import BeidouFramer
from widelane.gnss.messages.cnav_framer import CnavFramer
from widelane.gnss.messages.fields import Decoded, Frame
from widelane.gnss.messages.framer import Framer
from widelane.gnss.messages.galileo_framer import FnavFramer, InavFramer
from widelane.gnss.messages.lnav_framer import LnavFramer


@dataclass(frozen=True, kw_only=True)
class MessageFormat:
    """How one navigation message is read.

    Attributes:
        framer: Finds its frames in a channel's prompts.
        decode: Takes a PRN, a new frame, and that satellite's earlier frames by id, to which it
            adds the new one.
    """

    framer: type[Framer]
    decode: Callable[[int, Frame, dict[int, Frame]], Decoded]


FORMATS = {
    "LNAV": MessageFormat(framer=LnavFramer, decode=lnav.decode),
    "CNAV": MessageFormat(framer=CnavFramer, decode=cnav.decode),
    "INAV": MessageFormat(framer=InavFramer, decode=galileo.INAV.decode),
    "FNAV": MessageFormat(framer=FnavFramer, decode=galileo.FNAV.decode),
    "CNV1": MessageFormat(framer=BeidouFramer, decode=beidou.decode),
}
