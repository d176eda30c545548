"""Decides which standard is received.

An engine that has a signal works alone. Without one, an engine for the other standard searches
beside it, and takes over if it finds one.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from widelane.dvbt.receiver.engine import Engine, Output, Status
from widelane.dvbt.search.scope import Band

_TURN_S = 0.05  # decisions fall at multiples of this, however the input is cut up
# A channel beside the tuned frequency waits for the other standard to show a nearer one. At the
# start that takes up to two DVB-T2 frames and the gap between them. Later, a fade may last longer.
_FIRST_PATIENCE_S, _LATER_PATIENCE_S = 0.8, 2.0


@dataclass(eq=False)
class _Entry:
    """An engine that was given the samples from `first` on, and its outputs that wait.

    `found` is the first channel that it found in this contest, and `found_at` when.
    """

    standard: str
    engine: Engine
    first: int
    held: list[np.ndarray | Status] = field(default_factory=list)
    is_locked: bool = False
    found: Band | None = None
    found_at: int = 0
    has_won: bool = False

    def take(self, outputs: Iterable[Output], position: int) -> None:
        for output in outputs:
            if isinstance(output, Band):
                self._find(output, position)
            elif isinstance(output, Status):
                signal, self.is_locked = output.signal, False
                if signal.offset_hz is not None and signal.bandwidth_hz:
                    self._find(Band(signal.offset_hz, signal.bandwidth_hz), position)
                self.held.append(
                    replace(output, signal=replace(signal, sample=signal.sample + self.first))
                )
            else:
                self.held.append(output)

    def _find(self, band: Band, position: int) -> None:
        self.is_locked = True
        if self.found is None:
            self.found, self.found_at = band, position


class Contest:
    """It is used as one Engine. The first of `makers` speaks until one has a signal."""

    def __init__(
        self, makers: dict[str, Callable[[], Engine]], rate_hz: float, tuned_hz: float
    ) -> None:
        self._makers, self._rate_hz, self._tuned_hz = makers, rate_hz, tuned_hz
        self._turn = round(_TURN_S * rate_hz)
        self._position = self._turn_end = 0
        self._coming_drops: list[tuple[int, float]] = []
        self._current = self._enter(next(iter(makers)))
        self._rival: _Entry | None = None
        self._current.has_won = len(makers) == 1
        self._latest: Status | None = None  # of the current engine
        self._counted_before = dict.fromkeys(("packets", "uncorrectable", "lost"), 0)

    @property
    def _entries(self) -> list[_Entry]:
        return [self._current, self._rival] if self._rival else [self._current]

    def process(self, samples: np.ndarray, lock_pages: bool) -> Iterator[np.ndarray | Status]:
        while len(samples):
            if self._position == self._turn_end:
                self._turn_end += self._turn
                self._begin_turn()
            part = samples[: self._turn_end - self._position]
            samples, self._position = samples[len(part) :], self._position + len(part)
            for entry in reversed(self._entries):
                if not self._is_beaten(entry):
                    entry.take(entry.engine.process(part, lock_pages), self._turn_end)
            if self._position == self._turn_end:
                self._decide(is_last=False)
            yield from self._released()

    def flush(self) -> Iterator[np.ndarray | Status]:
        for entry in self._entries:
            entry.take(entry.engine.flush(), self._position)
            if self._is_tuned_to(entry):
                break
        self._decide(is_last=True)
        self._current.has_won = True
        yield from self._released()

    def note_drop(self, sample: int, duration_s: float) -> None:
        self._coming_drops.append((sample, duration_s))
        for entry in self._entries:
            entry.engine.note_drop(sample - entry.first, duration_s)

    def recent_samples(self, most: int) -> np.ndarray:
        return self._current.engine.recent_samples(most)

    def release(self) -> None:
        for entry in self._entries:
            entry.engine.release()

    def _enter(self, standard: str) -> _Entry:
        entry = _Entry(standard, self._makers[standard](), self._position)
        for sample, duration_s in self._coming_drops:
            entry.engine.note_drop(sample - entry.first, duration_s)
        return entry

    def _begin_turn(self) -> None:
        self._coming_drops = [drop for drop in self._coming_drops if drop[0] >= self._position]
        if not (self._rival or self._current.is_locked):
            self._current.found = None
            others = [each for each in self._makers if each != self._current.standard]
            self._rival = self._enter(others[0]) if others else None

    def _distance(self, entry: _Entry) -> float:
        """Of the channel that it has found from the tuned frequency, in widths."""
        band = entry.found
        return abs(band.centre_hz - self._tuned_hz) / band.width_hz if band else np.inf

    def _is_tuned_to(self, entry: _Entry) -> bool:
        return self._distance(entry) < 0.5

    def _is_beaten(self, entry: _Entry) -> bool:
        """Whether the other will win at the end of this turn, so that a search would be wasted."""
        return entry.found is None and any(map(self._is_tuned_to, self._entries))

    def _decide(self, *, is_last: bool) -> None:
        if not self._rival:
            return
        self._rival.held = _from_first_signal(self._rival.held)
        best = min(self._entries, key=self._distance)
        if best.found is None:
            return
        patience_s = _LATER_PATIENCE_S if self._current.has_won else _FIRST_PATIENCE_S
        has_waited = self._position - best.found_at >= patience_s * self._rate_hz
        if not (is_last or has_waited or best.has_won or self._is_tuned_to(best)):
            return
        loser = self._rival if best is self._current else self._current
        loser.engine.release()
        if loser.has_won and self._latest:
            counts = vars(self._latest.decoder)
            self._counted_before = {name: counts[name] for name in self._counted_before}
        self._current, self._rival, best.has_won = best, None, True

    def _released(self) -> Iterator[np.ndarray | Status]:
        """The current engine's outputs. Until it has won, only those that tell of no signal."""
        entry = self._current
        waiting = [] if entry.has_won else _from_first_signal(entry.held)
        outputs, entry.held = entry.held[: len(entry.held) - len(waiting)], waiting
        for output in outputs:
            if isinstance(output, Status):
                counts = {
                    name: before + getattr(output.decoder, name)
                    for name, before in self._counted_before.items()
                }
                output = self._latest = replace(output, decoder=replace(output.decoder, **counts))
            yield output


def _from_first_signal(outputs: list[np.ndarray | Status]) -> list[np.ndarray | Status]:
    for index, output in enumerate(outputs):
        if output.signal.locked if isinstance(output, Status) else len(output):
            return outputs[index:]
    return []
