"""Each navigation message as a satellite sends it, by the name that signals give it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from widelane.fec import ConvolutionalEncoder
from widelane.gnss.messages import cnav, lnav
from widelane.gnss.messages.era import in_era_of
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import USUAL_FIT_S, Ephemeris
from widelane.gnss.orbits.time import LeapSeconds
from widelane.gnss.simulation.constellation import at_epoch

_LNAV_IONOSPHERE_SUBFRAME = 4  # IS-GPS-200, 20.3.3.5.1.7
_CNAV_IONOSPHERE_MESSAGE = 30  # IS-GPS-705, 20.3.3.3


class Content(NamedTuple):
    """What one satellite has to say."""

    ephemeris: Ephemeris
    ionosphere: Ionosphere
    leap: LeapSeconds
    alert: bool = False


class Sender(Protocol):
    """Writes one navigation message. Its frames last `frame_s`, and count from the GPS epoch."""

    frame_s: int
    fit_s: float  # the fit interval of its ephemerides

    def as_received(self, content: Content, gps_s: int) -> Content:
        """The content as a receiver decodes it at about `gps_s`, rounded to the fields' steps."""

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        """A frame's symbols as 0 and 1. `content_of` gives what any frame is to hold."""


class LnavSender:
    """The Sender of LNAV, whose subframes it takes as its frames."""

    frame_s, fit_s = lnav.SUBFRAME_S, USUAL_FIT_S

    def as_received(self, content: Content, gps_s: int) -> Content:
        subframe = gps_s // self.frame_s
        first = subframe - subframe % lnav.SUBFRAMES_PER_FRAME
        sent = (lnav.write_subframe(first + i, *content) for i in range(lnav.SUBFRAMES_PER_FRAME))
        frames = {frame.id: frame for frame in map(lnav.read_subframe, sent) if frame}
        ephemeris = lnav.read_ephemeris(content.ephemeris.prn, frames)
        page = lnav.read_ionosphere(frames[_LNAV_IONOSPHERE_SUBFRAME])
        assert ephemeris and page
        return content._replace(ephemeris=in_era_of(ephemeris, gps_s), ionosphere=page[0])

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        return lnav.words_to_bits(lnav.write_subframe(frame, *content_of(frame)))


class CnavSender:
    """The Sender of CNAV, whose messages it takes as its frames."""

    frame_s, fit_s = cnav.MESSAGE_S, cnav.FIT_S

    def as_received(self, content: Content, gps_s: int) -> Content:
        # CNAV counts its reference times in coarser steps than LNAV does.
        toe = content.ephemeris.toe // cnav.TIME_STEP_S * cnav.TIME_STEP_S
        content = content._replace(ephemeris=at_epoch(content.ephemeris, toe))
        first = gps_s // self.frame_s
        sent = (cnav.write_message(first + i, *content) for i in range(len(cnav.SCHEDULE)))
        messages = {message.id: message for message in map(cnav.read_message, sent) if message}
        ephemeris = cnav.read_ephemeris(content.ephemeris.prn, messages)
        ionosphere = cnav.read_ionosphere(messages[_CNAV_IONOSPHERE_MESSAGE])
        assert ephemeris and ionosphere
        return content._replace(ephemeris=ephemeris, ionosphere=ionosphere)

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        # The encoder is never reset, so the message before is encoded too, and then dropped.
        both = [cnav.write_message(each, *content_of(each)) for each in (frame - 1, frame)]
        bits = np.concatenate([cnav.message_to_bits(message) for message in both])
        symbols = ConvolutionalEncoder(cnav.CODE).encode(bits)
        return symbols[cnav.SYMBOLS_PER_BIT * cnav.MESSAGE_BITS :]


SENDERS: dict[str, Sender] = {"LNAV": LnavSender(), "CNAV": CnavSender()}
