"""A simulation's truth: as records for navigation, and to hold a bank's measurements against."""

import numpy as np

from support import complex_noise, error_m, receive
from widelane.gnss import Acquisition, CorrelatorBank, NavigationFile, Navigator
from widelane.gnss.orbits.time import gps_seconds
from widelane.gnss.simulation.senders import SENDERS
from widelane.gnss.tracking.correlations import RECORD

START_OF_CHANNEL = ("doppler_hz", "code_phase_chips", "steering", "overlay_phase")
ALL_PRNS = range(1, 33)
LIGHT_MPS = 299_792_458.0
DELAYS_S = [0, 20e-9, 5e-9, 12e-9]
PHASES_DEG = [0, 50, -120, 170]


def assistance(sky):
    """A navigation file with the orbits that a simulator broadcasts at its start."""
    ephemerides = [each for sent in sky.skies for each in sent.ephemerides]
    return NavigationFile(ephemerides, sky.sky.ionosphere)


def true_records(sky, seconds, *, clock_drift=0.0, horizon_deg=5.0, cn0_dbhz=45.0):
    """What a bank in perfect lock would report of a simulator, made without any samples.

    Only the prompts have noise. A satellite has records while it is above the horizon.
    """
    settings = clock_drift, horizon_deg, cn0_dbhz
    return [each for sent in sky.skies for each in _true_records(sky, sent, seconds, *settings)]


def _true_records(sky, sent, seconds, clock_drift, horizon_deg, cn0_dbhz):
    start_s, signal = gps_seconds(sky.start), sent.signal
    whole_s, part_s = int(start_s), sky.start.microsecond / 1e6
    knots_s = np.arange(0, seconds + 2, 0.125)  # from `whole_s`; GPS seconds hold these exactly
    code_s, carrier_s, _, elevation = sent.paths(whole_s + knots_s)
    periods = np.arange(round(1000 * (seconds + 1)) // signal.period_ms)
    sent_ms = np.arange(len(periods) * signal.period_ms) - 200  # when each slice began to leave
    amplitude, rng = np.sqrt(10 ** (cn0_dbhz / 10) * 1e-3), np.random.default_rng(0)
    channels = []
    for index, prn in enumerate(sent.prns):
        true_s = np.interp((sent_ms + 1) / 1000, knots_s - code_s[:, index], knots_s, left=-1)
        time_s = (true_s - part_s) * (1 + clock_drift)  # of each period's end, by the radio's clock
        is_up = np.interp(true_s, knots_s, elevation[:, index]) > np.radians(horizon_deg)
        seen = is_up & (time_s > 1e-3) & (time_s < seconds)
        if not seen.any():
            continue
        delay_s = np.interp(true_s, knots_s, carrier_s[:, index]) + time_s - (true_s - part_s)
        cycles = -signal.carrier_hz * (delay_s - delay_s[seen][0])
        symbols = sent.symbols(1000 * whole_s + sent_ms[0], len(periods), [index])[:, 0]
        tracked, *data = np.repeat(symbols, signal.period_ms, axis=1)
        first_ms = sent_ms[seen][0]
        if data:  # The bank removes the secondary codes, and counts its periods from their start.
            secondary = signal.data.secondary_signs(prn, sent_ms // signal.period_ms)
            tracked, signs = 1, data[0] * secondary
            first_ms -= (
                1000 * (whole_s - SENDERS[signal.message].first_s) + first_ms
            ) % signal.pattern_ms
        else:  # A Costas loop locks either way up.
            tracked = signs = tracked * rng.choice([-1, 1])
        noise = complex_noise(prn, len(sent_ms))

        records = np.zeros(np.count_nonzero(seen), RECORD)
        records["period"] = sent_ms[seen] - first_ms
        records["sample"], records["fraction"] = np.divmod(time_s[seen] * sky.rate_hz, 1)
        records["carrier_cycles"] = cycles[seen]
        records["doppler_hz"] = np.gradient(cycles[seen], time_s[seen])
        records["cn0_dbhz"], records["locked"] = cn0_dbhz, True
        records["prn"] = signal.satellite_id(prn).extended_prn
        records["beam"] = np.outer((amplitude * tracked + noise)[seen], [0.75, 1, 0.75])
        records["data"] = (amplitude * signs + noise)[seen]
        channels.append(records)
    return channels


def navigate(sky, channels, seconds, **settings):
    """The fixes of a Navigator that is given so many seconds of each channel's records."""
    navigator = Navigator(rate_hz=sky.rate_hz, **{"signal": sky.signals} | settings)
    edges = np.round(np.append(np.arange(0, seconds), seconds) * sky.rate_hz).astype(int)
    places = [np.searchsorted(records["sample"], edges) for records in channels]
    fixes = []
    for index, end_sample in enumerate(edges[1:].tolist()):
        batch = [records[at[index] : at[index + 1]] for records, at in zip(channels, places)]
        fixes += navigator.process(np.concatenate(batch), end_sample)
    return fixes + navigator.flush()


def in_view(sky):
    """The PRNs of a simulator's satellites, for a search that need not try the others."""
    return [satellite.prn for satellite in sky.satellites]


def track(sky, seconds, prns=ALL_PRNS, **settings):
    """The bank and all its records, from a cold start that searches for `prns`."""
    shared = {"rate_hz": sky.rate_hz, "elements": sky.elements, "signal": sky.signals}
    shared |= {"device": "cpu", **settings}
    acquisition, bank = Acquisition(**shared), CorrelatorBank(**shared)
    first = sky.read(acquisition.samples)
    for found in acquisition.search(first, prns=prns):
        bank.add(
            found.extended_prn,
            **{name: getattr(found, name) for name in START_OF_CHANNEL},
        )
    batches = bank.process(first)
    for piece in sky.pieces(round(seconds * sky.rate_hz) - acquisition.samples):
        batches += bank.process(piece)
    return bank, np.concatenate([batch.records for batch in batches + bank.drain()])


def errors(sky, records, prn, after_s):
    """One satellite's code error in metres and carrier error in cycles, every 20 ms."""
    own = records[(records["prn"] == prn) & (records["sample"] > after_s * sky.rate_hz)][::20]
    time_s = (own["sample"] + own["fraction"]) / sky.rate_hz
    index = [satellite.prn for satellite in sky.satellites].index(prn)
    knots_s = np.arange(0, time_s[-1] + 1.5, 0.5)  # GPS seconds hold such times exactly
    code_s, carrier_s = (
        np.polynomial.Polynomial.fit(knots_s, delays_s[:, index], 2)(time_s)
        for delays_s in sky.sky.paths(gps_seconds(sky.start) + knots_s)[:2]
    )
    code_m = ((time_s - code_s + 5e-4) % 1e-3 - 5e-4) * LIGHT_MPS
    return code_m, own["carrier_cycles"] + carrier_s * sky.signals.carrier_hz


def angle_deg(a, b):
    """Between two (azimuth, elevation) pairs."""
    (az1, el1), (az2, el2) = np.radians(a), np.radians(b)
    cosine = np.sin(el1) * np.sin(el2) + np.cos(el1) * np.cos(el2) * np.cos(az1 - az2)
    return float(np.degrees(np.arccos(min(cosine, 1))))


def follow(sky, seconds, *, change=None, **settings):
    """The fixes and statuses of an assisted receiver. `change` spoils each piece of samples."""
    pieces = sky.pieces(round(seconds * sky.rate_hz))
    shared = {"rate_hz": sky.rate_hz, "elements": sky.elements, "start": sky.start}
    settings = shared | {"navigation": assistance(sky)} | settings
    return receive(map(change, pieces) if change else pieces, **settings)


def worst_errors(sky, fixes):
    """Of the positions in metres, and of the velocities in metres a second."""
    truths = [sky.truth(fix.time_s) for fix in fixes]
    return (
        max(error_m(fix, truth.position) for fix, truth in zip(fixes, truths)),
        max(np.linalg.norm(t.velocity_enu_mps - f.velocity_enu_mps) for f, t in zip(fixes, truths)),
    )
