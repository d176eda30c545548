"""Keeps an array's nulls on the spoofers, from what its tracking channels see."""

from dataclasses import dataclass, field

import numpy as np

from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.acquisition.signatures import (
    Signature,
    are_spread,
    find_signature,
    is_one_antenna,
)
from widelane.gnss.acquisition.spoofers import MOST_SPOOFERS
from widelane.gnss.integrity.arrivals import Seen
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.pool import Role

# A null outlasts its evidence: briefly if its false signals were tracked and have gone, and for
# long if they lay on the true ones, where they are hard to see.
_HOLD_S, _HIDDEN_HOLD_S = 2.0, 60.0
_SAME_SPOOFER = 0.95  # the squared correlation of its signatures at two looks


@dataclass
class Null:
    """A spoofer that the array knows.

    Attributes:
        signature: How it reaches each element.
        seen_s: When it was last seen.
        hold_s: For how long after that it is kept.
        prns: The codes that it is known to send.
        loudness: Of all that comes from there, over the noise; 0 until that is measured.
    """

    signature: np.ndarray
    seen_s: float
    hold_s: float
    prns: set[int] = field(default_factory=set)
    loudness: float = 0.0


class Nuller:
    """Finds spoofers among the channels, follows them, and sets the bank's nulls.

    Attributes:
        nulls: Those in force.
        sees_sky: Whether the satellites' own signals last came from many directions.
    """

    def __init__(self, bank: CorrelatorBank) -> None:
        self._bank = bank
        self.nulls: list[Null] = []
        self.sees_sky = self._has_seen_sky = False

    def take(self, false: Detection, time_s: float) -> None:
        """Null the spoofer of a signal that a search has found. Its steering is the signature."""
        for null in self.nulls:
            if np.array_equal(null.signature, false.steering):
                null.prns.add(false.prn)
                return
        self._replace([Null(false.steering, time_s, _HOLD_S, {false.prn})], time_s)

    def review(self, seen: Seen | None, time_s: float) -> bool:
        """Bring the nulls up to date. Say whether a satellite's own channel has proved false."""
        found, has_lost_own = [], False
        self.sees_sky = False
        if seen:
            space, arrivals, roles = seen
            while len(found) < min(MOST_SPOOFERS, len(space.live) - 1):
                signature = self._next_spoofer(Seen(space, arrivals, roles))
                if signature is None:
                    break
                members = [(arrivals[i], roles[i]) for i in signature.members]
                pure = [
                    (each.satellite.number, role) for each, role in members if len(each.span) == 1
                ]
                for prn, role in pure:
                    self._bank.mark_false(prn, role)
                    has_lost_own |= role == Role.OWN
                hold_s = _HOLD_S if len(pure) > len(members) / 2 else _HIDDEN_HOLD_S
                prns = {each.satellite.number for each, _ in members}
                found.append(Null(signature.vector, time_s, hold_s, prns, signature.loudness))
                rest = [i for i in range(len(arrivals)) if i not in signature.members]
                arrivals, roles = [arrivals[i] for i in rest], [roles[i] for i in rest]
            self.sees_sky = are_spread([a for a, role in zip(arrivals, roles) if role == Role.OWN])
            self._has_seen_sky |= self.sees_sky
        self._replace(found, time_s)
        return has_lost_own

    def _next_spoofer(self, seen: Seen) -> Signature | None:
        known = [index for index, role in enumerate(seen.roles) if role == Role.FALSE]
        signature = find_signature(seen.arrivals, seen.space, known)
        if signature is None or self._has_seen_sky or self.nulls:
            return signature
        return None if is_one_antenna(signature, seen.arrivals, self._bank.signal) else signature

    def _replace(self, found: list[Null], time_s: float) -> None:
        """Each new null stands for the old one that is most like it, as the array may turn."""
        old = [each for each in self.nulls if each.seen_s + each.hold_s > time_s]
        for new in found:
            if not old:
                break
            likeness = [_likeness(new.signature, each.signature) for each in old]
            index = int(np.argmax(likeness))
            # Two spoofers are found at the same time. One that is not has turned.
            if likeness[index] > _SAME_SPOOFER or old[index].seen_s < time_s:
                before = old.pop(index)
                new.prns |= before.prns
                new.loudness = new.loudness or before.loudness
        nulls = [*found, *old][: min(MOST_SPOOFERS, self._bank.elements - 1)]
        if found or len(nulls) != len(self.nulls):
            self._bank.set_nulls([each.signature for each in nulls])
        self.nulls = nulls


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.vdot(one, other)) / (np.linalg.norm(one) * np.linalg.norm(other))) ** 2
