"""Each navigation message as a satellite sends it, by the name that signals give it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from widelane.fec import ConvolutionalEncoder
from widelane.gnss.messages import beidou, beidou_coding, cnav, galileo, lnav
from widelane.gnss.messages.era import in_era_of
from widelane.gnss.messages.fields import Frame, int_to_bits
from widelane.gnss.messages.galileo_framer import FnavFramer, GalileoFramer, InavFramer
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris, behind_gps_s
from widelane.gnss.orbits.time import BEIDOU_BEHIND_S, LeapSeconds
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
    """Writes one navigation message. Its frames last `frame_s`, from the GPS time `first_s` on."""

    frame_s: int
    first_s: int

    def as_received(self, content: Content, gps_s: int) -> Content:
        """The content as a receiver decodes it at about `gps_s`, rounded to the fields' steps."""

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        """A frame's symbols as 0 and 1. `content_of` gives what any frame is to hold."""


class LnavSender:
    """The Sender of LNAV, whose subframes it takes as its frames."""

    frame_s, first_s = lnav.SUBFRAME_S, 0

    def as_received(self, content: Content, gps_s: int) -> Content:
        if content.ephemeris.toe % lnav.TIME_STEP_S:
            content = content._replace(ephemeris=_on_step(content.ephemeris, lnav.TIME_STEP_S))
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

    frame_s, first_s = cnav.MESSAGE_S, 0

    def as_received(self, content: Content, gps_s: int) -> Content:
        content = content._replace(ephemeris=_on_step(content.ephemeris, cnav.TIME_STEP_S))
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
        bits = np.concatenate([int_to_bits(message, cnav.MESSAGE_BITS) for message in both])
        symbols = ConvolutionalEncoder(cnav.CODE).encode(bits)
        return symbols[cnav.SYMBOLS_PER_BIT * cnav.MESSAGE_BITS :]


class GalileoSender:
    """The Sender of I/NAV or F/NAV, whose words it takes as its frames."""

    def __init__(self, framer: type[GalileoFramer]) -> None:
        self._framer, self._message = framer, framer.message
        self.frame_s, self.first_s = framer.message.word_s, framer.message.first_s

    def as_received(self, content: Content, gps_s: int) -> Content:
        message, sent = self._message, _on_step(content.ephemeris, galileo.TIME_STEP_S)
        if message is galileo.FNAV:  # whose clock is that of E1 and E5a together
            sent = replace(sent, af0=sent.af0 - sent.tgd + sent.bgd_e5a)
        indices = gps_s // self.frame_s + np.arange(len(message.schedule))
        words = (message.write_word(index, sent, content.leap, False) for index in indices.tolist())
        by_type = {word.id: word for word in map(message.read_word, words)}
        ephemeris = message.read_ephemeris(sent.prn, by_type)
        assert ephemeris
        return content._replace(ephemeris=ephemeris)

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        ephemeris, _, leap, alert = content_of(frame)
        return self._framer.symbols_of(self._message.write_word(frame, ephemeris, leap, alert))


class BeidouSender:
    """The Sender of B-CNAV1."""

    frame_s, first_s = beidou.FRAME_S, BEIDOU_BEHIND_S

    def as_received(self, content: Content, gps_s: int) -> Content:
        sent = _on_step(content.ephemeris, beidou.TIME_STEP_S)
        second = beidou.write_subframes(gps_s // self.frame_s, sent, content.leap)[2]
        ephemeris = beidou.read_ephemeris(sent.prn, Frame(0, 2, second))
        assert ephemeris
        return content._replace(ephemeris=replace(ephemeris, health=sent.health))

    def symbols(self, frame: int, content_of: Callable[[int], Content]) -> np.ndarray:
        ephemeris, _, leap, alert = content_of(frame)
        symbols = np.empty(beidou_coding.FRAME_SYMBOLS, int)
        header = beidou_coding.headers(ephemeris.prn)[frame % beidou_coding.FRAMES_PER_HOUR]
        symbols[: len(header)] = header
        for number, data in beidou.write_subframes(frame, ephemeris, leap, alert).items():
            bits = int_to_bits(data, beidou.SUBFRAME_BITS[number])
            symbols[beidou_coding.places(number)] = beidou_coding.CODES[number].encode(bits)
        return symbols


def _on_step(ephemeris: Ephemeris, step_s: int) -> Ephemeris:
    """The same orbit, referred to a time that a message can hold."""
    past_step_s = (ephemeris.toe - behind_gps_s(ephemeris.system)) % step_s
    return at_epoch(ephemeris, ephemeris.toe - past_step_s)


SENDERS: dict[str, Sender] = {
    "LNAV": LnavSender(),
    "CNAV": CnavSender(),
    "INAV": GalileoSender(InavFramer),
    "FNAV": GalileoSender(FnavFramer),
    "CNV1": BeidouSender(),
}
