"""A reference station's RTCM 3 stream: what is sent, and how often."""

from collections.abc import Sequence

import widelane
from widelane.earth.position import Position
from widelane.gnss.formats.rtcm_frames import Message
from widelane.gnss.formats.rtcm_observations import ObservationEncoder
from widelane.gnss.formats.rtcm_orbits import ephemeris_frame
from widelane.gnss.messages.fields import Term
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.navigation.survey import Survey
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.signals.identity import SatelliteId, System
from widelane.settings.gnss import RTCM_INTERVAL_S, STATION_ID, SURVEY_S

# For a rover that comes late.
_REPEAT_STATION_MS, _REPEAT_ORBIT_MS = 5_000, 30_000
_COORDINATE = Term(38, 1e-4, signed=True)
_NO_ANTENNA_MODEL = "ADVNULLANTENNA"  # the name by which a rover applies no antenna's offsets


class RtcmEncoder:
    """Turns a station's fixes into RTCM 3, from which a rover finds its place to a centimetre.

    Args:
        interval_s: Only the epochs that fall on its multiples are sent.
        survey_s: For how long fixes are averaged into the station's position, which is not sent
            before. With 0 it is the first fix's, and so a receiver's fixed position.
        station_id: The number by which rovers tell stations apart.

    Attributes:
        survey: Finds that position.
    """

    def __init__(
        self,
        *,
        interval_s: float = RTCM_INTERVAL_S.default,
        survey_s: float = SURVEY_S.default,
        station_id: int = STATION_ID.default,
    ) -> None:
        self._interval_ms = round(1000 * RTCM_INTERVAL_S.check(interval_s))
        self._station_id = STATION_ID.check(station_id)
        self.survey = Survey(survey_s)
        self._observations = ObservationEncoder(self._station_id)
        self._systems: set[System] = set()
        self._orbits: dict[tuple[SatelliteId, str], Ephemeris] = {}  # the newest of each message
        # When each was last sent. What is new is not among them.
        self._orbits_sent_ms: dict[tuple[SatelliteId, str], int] = {}
        self._station_sent_ms = 0
        self._sent_position: Position | None = None

    def encode(
        self,
        epoch_ms: int,
        position: Position | None,
        observations: Sequence[Observation],
        navigation: NavigationFile | None = None,
    ) -> bytes:
        """The frames of one epoch. Each argument is the field of a Fix that has its name.

        Args:
            epoch_ms: What the receiver's clock reads, from the GPS epoch.
            position: The receiver's. Without a fix it is None and nothing is sent, as the
                measurements may then be a spoofer's.
            observations: What was measured of each signal.
            navigation: Any orbits that are new. They are kept even if nothing is sent now.
        """
        for each in navigation.ephemerides if navigation else []:
            self._orbits[each.satellite_id, each.message] = each
            self._orbits_sent_ms.pop((each.satellite_id, each.message), None)
        if position is None:
            return b""
        self.survey.add(epoch_ms, position)
        if epoch_ms % self._interval_ms:
            return b""
        self._systems = {each.system for each in observations}
        return (
            self._station_if_due(epoch_ms)
            + self._due_orbits(epoch_ms, {each.satellite_id for each in observations})
            + self._observations.frames(epoch_ms, observations)
        )

    def flush(self) -> bytes:
        """At the end of the input, the position of a survey that it has cut short."""
        self.survey.finish()
        position = self.survey.position
        if position is None or position == self._sent_position:
            return b""
        return self._station(position)

    def _station_if_due(self, epoch_ms: int) -> bytes:
        position = self.survey.position
        is_due = abs(epoch_ms - self._station_sent_ms) >= _REPEAT_STATION_MS
        if position is None or (position == self._sent_position and not is_due):
            return b""
        self._station_sent_ms = epoch_ms
        return self._station(position)

    def _station(self, position: Position) -> bytes:
        """Message 1005, and 1033, without which some rovers do not start."""
        self._sent_position = position
        x_m, y_m, z_m = position.ecef_m().tolist()
        place = Message(1005)
        place.add(self._station_id, 12)
        place.add(0, 6)  # reserved for the year of the ITRF
        place.add(System.GPS in self._systems, 1)
        place.add(0, 1)  # GLONASS
        place.add(System.GALILEO in self._systems, 1)
        place.add(0, 1)  # the station is a real one
        place.add_term(_COORDINATE, x_m)
        place.add(0b10, 2)  # all measurements are of one instant, and a reserved bit
        place.add_term(_COORDINATE, y_m)
        place.add(0, 2)  # nothing is said of quarter cycles, which MSM has no need of
        place.add_term(_COORDINATE, z_m)

        equipment = Message(1033)
        equipment.add(self._station_id, 12)
        equipment.add_text(_NO_ANTENNA_MODEL)
        equipment.add(0, 8)  # the antenna's set-up
        antenna_serial = receiver_serial = ""
        for text in (antenna_serial, "GR-WIDELANE", widelane.__version__, receiver_serial):
            equipment.add_text(text)
        return place.frame() + equipment.frame()

    def _due_orbits(self, epoch_ms: int, seen: set[SatelliteId]) -> bytes:
        """All that are new, and those of the oldest that are due again.

        The repeats are spread over the epochs, for a slow link's sake.
        """
        sent_ms = self._orbits_sent_ms
        valid = [key for key, each in self._orbits.items() if each.covers(epoch_ms / 1000)]
        wanted = [key for key in valid if key[0] in seen]
        new = [key for key in wanted if key not in sent_ms]
        old = sorted((key for key in wanted if key in sent_ms), key=sent_ms.__getitem__)
        share = 1 + len(old) * self._interval_ms // _REPEAT_ORBIT_MS
        due = new + [key for key in old[:share] if abs(epoch_ms - sent_ms[key]) >= _REPEAT_ORBIT_MS]
        sent_ms |= dict.fromkeys(due, epoch_ms)
        return b"".join(ephemeris_frame(self._orbits[key]) for key in due)
