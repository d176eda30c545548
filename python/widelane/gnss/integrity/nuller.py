"""Keeps an array's nulls on the spoofers, from what its tracking channels see."""

from dataclasses import dataclass, field

import numpy as np

from widelane.array.weights import invert
from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.integrity.arrivals import Seen
from widelane.gnss.scouting.signatures import (
    Signature,
    apart_from,
    are_spread,
    dominant_signature,
    find_signature,
    is_one_antenna,
)
from widelane.gnss.scouting.spoofers import MOST_SPOOFERS
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.pool import Role

# A null outlasts its evidence: briefly if its false signals were tracked and have gone, and for
# long if they lay on the true ones, where they are hard to see.
_HOLD_S, _HIDDEN_HOLD_S = 2.0, 60.0
# While the array turns, nulls are put where the spoofer will be: this much further than it has
# come since the last look.
_AHEAD_OF_TURN = (0.25, 0.95)
_STEADY = 0.99  # the likeness of its signatures at two looks
_ROUGHLY_STEADY = 0.95  # if one of them is blurred by the true signals
_SAME_SPOOFER = 0.8  # the likeness of its signatures in a search and in the channels


@dataclass
class Null:
    """A spoofer that the array knows.

    Attributes:
        signature: How it reaches each element.
        until_s: When it is given up, unless it is seen again.
        prns: The codes that it is known to send.
        turn_rad: How each element's phase has moved since the last look, if it has.
    """

    signature: np.ndarray
    until_s: float
    prns: set[int] = field(default_factory=set)
    turn_rad: np.ndarray | None = None


class Nuller:
    """Finds spoofers among the channels, follows them, and sets the bank's nulls.

    Attributes:
        nulls: Those in force.
        sees_sky: Whether the satellites' own signals last came from many directions.
        may_leak: Whether a null has lost sight of its spoofer, or lags it as the array turns.
        in_sight: The spoofers' signatures at the last look, as far as it showed them.
    """

    def __init__(self, bank: CorrelatorBank) -> None:
        self._bank = bank
        self.nulls: list[Null] = []
        self.in_sight: list[np.ndarray] = []
        self.sees_sky = self.may_leak = self._has_seen_sky = False

    def take(self, false: Detection, time_s: float) -> None:
        """Null the spoofer of a signal that a search has found. Its steering is the signature."""
        for null in self.nulls:
            is_same = np.array_equal(null.signature, false.steering)
            if is_same or self._likeness(null.signature, false.steering) > _SAME_SPOOFER:
                null.prns.add(false.extended_prn)
                return
        self._set([Null(false.steering, time_s + _HOLD_S, {false.extended_prn}), *self.nulls])

    def review(self, seen: Seen | None, time_s: float) -> bool:
        """Bring the nulls up to date. Say whether a satellite's own channel has proved false."""
        found: list[Null] = []
        has_lost_own = self.sees_sky = False
        rough: Signature | None = None
        if seen:
            space, arrivals, roles, _ = seen
            while len(found) < min(MOST_SPOOFERS, len(space.live) - 1):
                signature = self._next_spoofer(seen._replace(arrivals=arrivals, roles=roles))
                if signature is None:
                    break
                members = [(arrivals[i], roles[i]) for i in signature.members]
                pure = [
                    (each.satellite.extended_prn, role)
                    for each, role in members
                    if len(each.span) == 1
                ]
                for prn, role in pure:
                    self._bank.change_role(prn, role, Role.FALSE)
                    has_lost_own |= role == Role.OWN
                hold_s = _HOLD_S if len(pure) > len(members) / 2 else _HIDDEN_HOLD_S
                prns = {each.satellite.extended_prn for each, _ in members}
                found.append(Null(signature.vector, time_s + hold_s, prns))
                rest = apart_from(signature, arrivals)
                arrivals, roles = [arrivals[i] for i in rest], [roles[i] for i in rest]
            own = [each for each, role in zip(arrivals, roles) if role == Role.OWN]
            self.sees_sky = are_spread(own)
            self._has_seen_sky |= self.sees_sky
            rough = dominant_signature(own, space) if self.nulls and not found else None
        self.in_sight = [rough.vector] if rough else [each.signature for each in found]
        if rough and self._has_left_nulls(rough.vector):
            found = [Null(rough.vector, time_s + _HIDDEN_HOLD_S)]
        self._replace(found, time_s)
        self.may_leak |= rough is not None
        return has_lost_own

    def _has_left_nulls(self, rough: np.ndarray) -> bool:
        """Whether a rough signature is better than those that the nulls were set by."""
        return any(each.turn_rad is not None for each in self.nulls) or all(
            self._likeness(rough, each.signature) < _ROUGHLY_STEADY for each in self.nulls
        )

    def _next_spoofer(self, seen: Seen) -> Signature | None:
        known = [index for index, role in enumerate(seen.roles) if role == Role.FALSE]
        signature = find_signature(
            seen.arrivals, seen.space, known, [each.signature for each in self.nulls]
        )
        if signature is None or self._has_seen_sky or self.nulls:
            return signature
        return (
            None
            if is_one_antenna(signature, seen.arrivals, self._bank.signals.first)
            else signature
        )

    def _replace(self, found: list[Null], time_s: float) -> None:
        """Each new null stands for the old one that is most like it, as the array may turn."""
        old = [each for each in self.nulls if each.until_s > time_s]
        self.may_leak = len(old) > len(found)
        for new in found[: len(old)]:
            likeness = [self._likeness(new.signature, each.signature) for each in old]
            self.may_leak |= max(likeness) < _STEADY
            before = old.pop(int(np.argmax(likeness)))
            new.prns |= before.prns
            if max(likeness) < _STEADY:
                turn = new.signature * before.signature.conj()
                new.turn_rad = np.angle(turn * turn.sum().conj())
        if found or len(old) != len(self.nulls):
            self._set([*found, *old])

    def _set(self, nulls: list[Null]) -> None:
        self.nulls = nulls[: min(MOST_SPOOFERS, self._bank.elements - 1)]
        signatures = [each.signature for each in self.nulls]
        if len(self.nulls) == 1 and (turn_rad := self.nulls[0].turn_rad) is not None:
            shares = _AHEAD_OF_TURN if self._bank.elements > 3 else [np.mean(_AHEAD_OF_TURN)]
            signatures = [signatures[0] * np.exp(1j * share * turn_rad) for share in shares]
        self._bank.set_nulls(signatures)

    def _likeness(self, one: np.ndarray, other: np.ndarray) -> float:
        """The squared correlation of two signatures, but for what jammers hide of them."""
        both = np.array([one, other])
        products = np.abs(both.conj() @ invert(self._bank.long_covariance()) @ both.T)
        return float(products[0, 1] ** 2 / max(products[0, 0] * products[1, 1], 1e-300))
