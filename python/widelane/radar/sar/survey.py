"""What the pulses tell about themselves before they are imaged."""

from dataclasses import dataclass

import numpy as np

from widelane.radar.common.findings import Beam, RemovedEcho
from widelane.radar.sar.projection.beam import stated_beam
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.worker import Worker
from widelane.radar.sar.pulse_echo import find_echo
from widelane.radar.sar.stripmap import find_beam

_SAME_HEADING = 0.01  # of the beam's half-width: a turn that changes no weight by more than 3%
_ONE_PLATFORM = 0.1  # of the path's length: the most by which the baseline may change


@dataclass(frozen=True, eq=False)
class Survey:
    """What SarImager.survey() found, for SarImager.add() to image more pulses by.

    Attributes:
        echo: The pulse to subtract from each, if any.
        removed_echo: Describes that pulse, unless the settings gave it.
        beam: Limits the pulses of each pixel, if they are a stripmap's.
        measured_beam: The same beam, unless the settings gave it.
    """

    echo: np.ndarray | None = None
    removed_echo: RemovedEcho | None = None
    beam: Beam | None = None
    measured_beam: Beam | None = None

    def images_like(self, other: "Survey") -> bool:
        """Whether an image that was begun by another survey can go on by this one.

        Args:
            other: The survey that the image was begun by.
        """
        if not np.array_equal(np.asarray(self.echo), np.asarray(other.echo)):
            return False
        if self.beam is None or other.beam is None or self.measured_beam:
            return self.beam == other.beam
        # A stated beam changes only its heading, which follows the path so far.
        turn = np.linalg.norm(np.subtract(self.beam.heading, other.beam.heading))
        return bool(turn < _SAME_HEADING * self.beam.half_width)


def _moves_as_one(history: PhaseHistory) -> bool:
    """Whether both antennas are on one platform, without which they have no common beam."""
    if history.receivers_m is None:
        return True
    baselines_m = history.receivers_m - history.positions_m
    return (
        np.ptp(baselines_m, axis=0).max()
        < _ONE_PLATFORM * np.ptp(history.positions_m, axis=0).max()
    )


def take_survey(worker: Worker) -> Survey:
    """Survey the worker's job, and set it to image by what was found."""
    job = worker.job
    job.echo, removed_echo = find_echo(job)
    if job.settings.beamwidth_deg:
        return Survey(job.echo, removed_echo, stated_beam(job.settings, job.history.positions_m))
    job.beam = find_beam(worker) if _moves_as_one(job.history) else None
    return Survey(job.echo, removed_echo, beam=job.beam, measured_beam=job.beam)
