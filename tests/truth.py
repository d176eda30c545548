"""Runs a correlator bank on a simulation, and holds its measurements against the truth."""

import numpy as np

from widelane.gnss import Acquisition, CorrelatorBank
from widelane.gnss.orbits.time import gps_seconds

LIGHT_MPS = 299_792_458.0
DELAYS_S = [0, 20e-9, 5e-9, 12e-9]
PHASES_DEG = [0, 50, -120, 170]


def track(sky, seconds, **settings):
    """The bank and all its records, from a cold start."""
    shared = {"rate_hz": sky.rate_hz, "elements": sky.elements, "signal": sky.signal}
    shared |= {"device": "cpu", **settings}
    acquisition, bank = Acquisition(**shared), CorrelatorBank(**shared)
    first = sky.read(acquisition.samples)
    for found in acquisition.search(first):
        bank.add(
            found.prn,
            **{k: v for k, v in vars(found).items() if k not in ("prn", "system", "cn0_dbhz")},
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
    return code_m, own["carrier_cycles"] + carrier_s * sky.signal.carrier_hz


def angle_deg(a, b):
    """Between two (azimuth, elevation) pairs."""
    (az1, el1), (az2, el2) = np.radians(a), np.radians(b)
    cosine = np.sin(el1) * np.sin(el2) + np.cos(el1) * np.cos(el2) * np.cos(az1 - az2)
    return float(np.degrees(np.arccos(min(cosine, 1))))
