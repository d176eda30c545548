"""What the pulses tell about themselves before they are imaged."""

from dataclasses import dataclass

import numpy as np

from widelane.radar.common.beam import Beam, stated_beam
from widelane.radar.common.image import RemovedEcho
from widelane.radar.sar.projection.worker import Worker
from widelane.radar.sar.pulse_echo import find_echo
from widelane.radar.sar.stripmap import find_beam

_SAME_HEADING = 0.01  # of the beam's half-width: a turn that changes no weight by more than 3%


@dataclass(frozen=True, eq=False)
class Survey:
    """`echo` is the pulse to subtract from each, and `removed_echo` describes it unless it was
    given. `beam` limits the pulses of each pixel; `measured_beam` is the same, unless stated."""

    echo: np.ndarray | None = None
    removed_echo: RemovedEcho | None = None
    beam: Beam | None = None
    measured_beam: Beam | None = None

    def images_like(self, other: "Survey") -> bool:
        """Whether an image that was begun with `other` can go on with this."""
        if not np.array_equal(np.asarray(self.echo), np.asarray(other.echo)):
            return False
        if self.beam is None or other.beam is None or self.measured_beam:
            return self.beam == other.beam
        turn = np.linalg.norm(np.subtract(self.beam.heading, other.beam.heading))
        return bool(turn < _SAME_HEADING * self.beam.half_width)


def take_survey(worker: Worker) -> Survey:
    """Also sets the worker's job to image by it."""
    job = worker.job
    job.echo, removed_echo = find_echo(job)
    if job.settings.beamwidth_deg:
        return Survey(job.echo, removed_echo, stated_beam(job.settings, job.history.positions_m))
    beam = find_beam(worker)
    if beam:
        job.beam = beam.record
    return Survey(job.echo, removed_echo, beam, beam)
