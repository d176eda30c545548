"""Sends the events of `gps receive` to the terminal and to its files, as they come."""

from widelane.gnss import Fix, NoFix, Observed, RinexWriter, Status
from widelane.gnss.navigation.fix import solution_fields
from widelane.gnss.receiver.events import status_fields
from widelane_cli.common.output import LongList, Output, table
from widelane_cli.gps.causes import Seen
from widelane_cli.gps.common import fix_line, label
from widelane_cli.gps.feeds import Feeds
from widelane_cli.gps.history import History


class Report:
    """Takes a receiver's events. Those of its destinations that are not wanted are None.

    Attributes:
        seen: What would explain the lack of a fix.
        fix_count: How many fixes there have been.
        fixes: Their fields, which are kept only for --json.
    """

    def __init__(
        self,
        output: Output,
        *,
        feeds: Feeds,
        rinex: RinexWriter | None,
        history: History | None,
    ) -> None:
        self._output = output
        self._feeds = feeds
        self._rinex = rinex
        self._history = history
        self.seen = Seen(Status(sample=0, time_s=0.0))
        self.fix_count = 0
        self.fixes = LongList("fixes")

    @property
    def status(self) -> Status:
        """The latest."""
        return self.seen.status

    def add(self, event: Fix | Status) -> None:
        if self._history:
            self._history.add(event)
        if isinstance(event, Status):
            self._add_status(event)
        else:
            self._add_fix(event)

    def add_no_fix(self, event: NoFix | Observed) -> None:
        self._feeds.add(event)
        if isinstance(event, Observed):
            self._add_observed(event)
            return
        if event.reason.withholds:
            self.seen.withheld_for = event.reason
        if self._history:
            self._history.add(event)

    def _add_observed(self, observed: Observed) -> None:
        self.seen.most_observed = max(self.seen.most_observed, len(observed.observations))
        if self._rinex:
            self._rinex.add(observed.epoch_ms, None, observed.observations, observed.navigation)

    def _add_status(self, status: Status) -> None:
        self.seen.add_status(status)
        if self._output.jsonl:
            self._output.event("status", {"time_s": status.time_s, **status_fields(status)})

    def _add_fix(self, fix: Fix) -> None:
        self.fix_count += 1
        if self._rinex:
            self._rinex.add(fix.epoch_ms, fix.position, fix.observations, fix.navigation)
        self._feeds.add(fix)
        if self._output.as_json:
            self.fixes.append(solution_fields(fix))
        line = fix_line(fix)
        is_time_only = fix.pdop == 0  # At a fixed position, there is no position to dilute.
        if is_time_only:
            line += f"  clock {1e9 * fix.clock_bias_s:+.1f} ns"
        self._output.event("fix", solution_fields(fix), line)

    def summary(self) -> str:
        """The latest status as text: a table of satellites, then threats and calibration."""
        status = self.status
        rows = (
            (
                label(satellite),
                "yes" if satellite.locked else "no",
                f"{satellite.doppler_hz:.0f}",
                f"{satellite.cn0_dbhz:.1f}",
                " ".join(f"{cn0_dbhz:4.1f}" for cn0_dbhz in satellite.element_cn0_dbhz),
            )
            for satellite in status.satellites
        )
        lines = [table(("PRN", "locked", "Doppler Hz", "beam C/N0", "element C/N0"), rows)]
        lines += [str(each) for each in (*status.jammers, *status.spoofers)]
        if self.seen.withheld_for:
            lines.append(f"{status.withheld_fixes} fixes withheld: {self.seen.withheld_for.text}")
        if status.excised:
            lines.append(f"excised: {100 * status.excised:.2g}% of time and frequency")
        if status.taps > 1:
            lines.append(f"space-time filter: {status.taps} taps")
        if status.calibration:
            channels = zip(status.calibration.gain_db, status.calibration.phase_deg)
            texts = (f"{gain_db:+.1f} dB {phase_deg:+.0f} deg" for gain_db, phase_deg in channels)
            lines.append("channels: " + ", ".join(texts))
        if status.steering_table:
            lines.append(f"steering table: {status.steering_table}")
        return "\n".join(lines)
