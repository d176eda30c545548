"""What the receiver reports of itself twice a second."""

from dataclasses import dataclass, field, replace

from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.steering.priors import Calibration
from widelane.gnss.steering.threats import JammerReport, SpooferReport
from widelane.gnss.tracking.satellite import Satellite


@dataclass(frozen=True)
class Status:
    """The state of the receiver and of its surroundings.

    Attributes:
        sample: How many samples it had taken, counting those of gaps.
        time_s: The same in seconds.
        satellites: Those that are tracked, and in a Receiver those that were and have been lost.
        jammers: Strongest first.
        spoofed_prns: The extended PRNs that the spoofers are known to send.
        clipped: The share of the worst element's values that the converter clips.
        blanked: The share of the samples that were silenced as pulses.
        level_dbfs: The strongest element's power over full scale, without its DC offset.
        excised: The share of time and frequency that was cut out of one antenna's samples.
        taps: Those of the space-time filter, or 1 while it is off.
        sample_offsets: How many samples each channel is ahead, if any is. That is being undone.
        spectrum_inverted: Whether the spectrum was found to be mirrored. That is being undone.
        channel_delays_s: Each channel's delay, if a space-time filter aligns them.
        calibration: The channels' gains, once the elements' positions have given them.
        steering_table: "unchecked", "aligned" or "rejected", if there is a table.
        spoofers: Those that are nulled, and then any that only shows itself.
        no_fix: In a Receiver, why the last epoch gave no fix, or None if it gave one.
        withheld_fixes: How many have failed a test so far, and were not given out.
        l5: With two bands, the status of L5 alone. The satellites, jammers and spoofers above are
            then those of both, and all else is of L1.
    """

    sample: int
    time_s: float
    satellites: list[Satellite] = field(default_factory=list)
    jammers: list[JammerReport] = field(default_factory=list)
    spoofed_prns: list[int] = field(default_factory=list)
    clipped: float = 0.0
    blanked: float = 0.0
    channel_delays_s: list[float] | None = None
    calibration: Calibration | None = None
    steering_table: str | None = None
    level_dbfs: float | None = None
    excised: float = 0.0
    taps: int = 1
    sample_offsets: list[int] | None = None
    spectrum_inverted: bool = False
    spoofers: list[SpooferReport] = field(default_factory=list)
    no_fix: Reason | None = None
    withheld_fixes: int = 0
    l5: "Status | None" = None


def joint_status(l1: Status, l5: Status) -> Status:
    """That of a receiver with two bands."""
    bands = {"L1": l1, "L5": l5}
    return replace(
        l1,
        satellites=sorted(l1.satellites + l5.satellites, key=lambda each: each.extended_prn),
        jammers=[replace(each, band=name) for name, own in bands.items() for each in own.jammers],
        spoofers=[replace(each, band=name) for name, own in bands.items() for each in own.spoofers],
        spoofed_prns=sorted({*l1.spoofed_prns, *l5.spoofed_prns}),
        l5=replace(l5, satellites=[], jammers=[], spoofers=[], spoofed_prns=[]),
    )
