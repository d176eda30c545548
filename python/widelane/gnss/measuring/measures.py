"""What a channel's records around an epoch show of its Doppler, its code error and any echo."""

import math
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np

from widelane.gnss.tracking.correlations import PHASE_LOCK

# Added to a squared prompt before its angle is taken. A weak prompt's angle is mostly noise, and
# this leaves it out in favour of the loop's own phase.
_PROMPT_DAMPING = 3.0
_FREQUENCY_LOCK_SIGMA_HZ = 3.0
_DB_PER_RADIAN = 8.7
_JERK_SQUARED_SIGMAS = 4.0  # the mean over the channels from which the quick Dopplers are taken

_LEAST_PEAK_SNR = 0.3  # of a period
_LAG_SIGMAS = 4.0

_LEAST_SHAPES = 4  # for their median to be that of a clean signal
_SHAPE_SIGMAS = 3.0
_SHAPE_SPREAD = 0.1  # the peaks of Gold codes differ in sharpness by 6% either way

_PROOF_PERIODS = 10  # are summed coherently
_PROOF_SIGMAS = 5.0
_LEAST_PROOF = 0.4  # of the noise's power, which is not known much better than a tenth


class Doppler(NamedTuple):
    """A Doppler, and the deviation of its noise."""

    hz: float
    sigma_hz: float


class Dopplers(NamedTuple):
    """From two fits of the carrier's phase. The quick one follows a jerk, and is noisier."""

    steady: Doppler
    quick: Doppler


class Peak(NamedTuple):
    """The correlation's peak, in chips."""

    lag: float  # of the code loop behind it
    shape: complex  # how sharp it is, and as the imaginary part how twisted
    sigma: float  # of the noise in each of these

    @property
    def clear_lag(self) -> float:
        """Near zero the lag is noise, of which the loop has less. Beyond that it sets in gently."""
        floor = (_LAG_SIGMAS * self.sigma) ** 2
        return self.lag - floor / self.lag if self.lag**2 > floor else 0.0


def fit_dopplers(records: np.ndarray, at_periods: float, period_s: float) -> Dopplers:
    """The Doppler `at_periods` after the end of the first record, of at least five.

    The loop's phase plus the error that each prompt shows is the signal's own phase, which does not
    lag however the loop does.
    """
    cycles, loop_hz = records["carrier_cycles"][:-1], records["doppler_hz"][:-1].astype(float)
    prompts = records["beam"][1:, 1].astype(complex)
    errors = np.angle(prompts**2 + _PROMPT_DAMPING) / (4 * np.pi)
    phases = cycles - cycles[0] + loop_hz * (period_s / 2) + errors
    count = len(phases)
    basis, slopes = _polynomials(count)
    terms = phases @ basis
    place = 2 * at_periods / count - 1
    shares = (np.array([1, place, place**2]) @ slopes / period_s).tolist()
    residuals = phases - basis @ terms

    snr = 10 ** (min(records["cn0_dbhz"].item(-1), 100) / 10) * period_s
    thermal = math.sqrt(2 * snr + 1) / (4 * math.pi * max(snr, 1e-3))
    sigma = max(thermal, math.sqrt(residuals @ residuals / count))
    least_hz = 0.0 if records["locked"].max() == PHASE_LOCK else _FREQUENCY_LOCK_SIGMA_HZ
    # A signal's phase changes about as fast as its level does, in a fade or near a null.
    change = (records["cn0_dbhz"].item(-1) - records["cn0_dbhz"].item(0)) / _DB_PER_RADIAN
    least_hz = math.hypot(least_hz, change / (2 * math.pi * count * period_s))

    def of_degree(degree: int) -> Doppler:
        used = shares[: degree + 1]
        hz = sum(share * term for share, term in zip(used, terms.tolist()))
        return Doppler(hz, math.hypot(sigma * math.hypot(*used), least_hz))

    return Dopplers(steady=of_degree(2), quick=of_degree(3))


@lru_cache(64)
def _polynomials(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal ones up to the cubic, over so many periods' middles, which span -1 to 1.

    They are given as values [period, degree], and as their slopes a period [power, degree].
    """
    places = (np.arange(count) + 0.5) * 2 / count - 1
    basis, triangle = np.linalg.qr(np.vander(places, 4, increasing=True))
    return basis, np.polynomial.polynomial.polyder(np.linalg.inv(triangle)) * 2 / count


def choose_dopplers(channels: list[Dopplers]) -> list[Doppler]:
    """The same fit for all channels, so that the oscillator's noise stays common to them."""
    scores = [((quick.hz - steady.hz) / quick.sigma_hz) ** 2 for steady, quick in channels]
    is_jerking = sum(scores) > _JERK_SQUARED_SIGMAS * len(scores)
    return [each.quick if is_jerking else each.steady for each in channels]


def measure_peak(beams: np.ndarray, peak_slope: float) -> Peak | None:
    """Over records' [period, lag]. None if the signal is too weak."""
    early, prompt, late = np.ascontiguousarray(beams.T)
    count = len(prompt)
    power = float(np.vdot(prompt, prompt).real) - count
    if not _LEAST_PEAK_SNR * count < power < math.inf:
        return None
    slopes, bends = early - late, prompt - (early + late) / 2
    slope = complex(np.vdot(prompt, slopes)) / (2 * power)
    variance = float(np.vdot(slopes, slopes).real) * (power + count) / (8 * count * power**2)
    # The noise in the prompt is bent as the signal is, so it is counted with it.
    bend = float(np.vdot(prompt, bends).real) / (power + count)
    shape = complex(bend, slope.imag) / peak_slope
    return Peak(slope.real / peak_slope, shape, math.sqrt(variance) / peak_slope)


def echo_chips(peaks: list[Peak | None]) -> list[float]:
    """About how far an echo may have pulled each code: as far as its peak differs from the rest."""
    shapes = [peak.shape for peak in peaks if peak]
    if len(shapes) < _LEAST_SHAPES:
        return [0.0] * len(peaks)
    usual = complex(median(each.real for each in shapes), median(each.imag for each in shapes))

    def excess(peak: Peak) -> float:
        allowed = math.hypot(_SHAPE_SPREAD * usual.real, _SHAPE_SIGMAS * peak.sigma)
        return math.sqrt(max(abs(peak.shape - usual) ** 2 - allowed**2, 0))

    return [excess(peak) if peak else 0.0 for peak in peaks]


def shows_signal(prompts: np.ndarray) -> bool:
    """Whether some prompts clearly hold more than noise."""
    count = len(prompts) // _PROOF_PERIODS
    if not count:
        return False
    sums = prompts[-count * _PROOF_PERIODS :].astype(complex).reshape(count, -1).sum(axis=1)
    # Each sum's part is limited, so that the last of a strong signal proves nothing.
    excess = np.minimum(np.abs(sums) ** 2 / _PROOF_PERIODS - 1, _PROOF_SIGMAS).mean()
    return bool(excess > max(_PROOF_SIGMAS / math.sqrt(count), _LEAST_PROOF))
