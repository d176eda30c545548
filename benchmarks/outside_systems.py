"""Galileo and BeiDou against two outside programs, each of which is used if it is on the PATH.

SignalSim's `IFdataGen` makes a signal for us, and PocketSDR's `pocket_trk` receives ours.
"""

import json
import lzma
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import peer
from gps import CORES, PLACE, START, WIDELANE, error_m
from measure import Row, measured, require
from outside_motion import DATA, run_signalsim
from systems import ALL_OF_L1
from widelane.gnss import Position, Simulator
from widelane.gnss.messages import beidou
from widelane.gnss.messages.fields import Frame

# Where and when the real orbits were received.
_KAMAKURA = Position(35.34, 139.52, 50.0)
_KAMAKURA_START = datetime.fromisoformat("2025-08-21T07:20:08Z")
_SIGNALSIM_NAMES = {"l1ca": ("GPS", "L1CA"), "e1": ("Galileo", "E1"), "b1c": ("BDS", "B1C")}
_SIGNALSIM_RATE_HZ, _SIGNALSIM_S = 5_000_000, 50
_POCKET_S = 60


def signalsim(folder: Path) -> Iterator[Row]:
    """Cold starts on its three systems together, and on each alone."""
    if not shutil.which("IFdataGen"):
        print("SignalSim's IFdataGen is not installed")
        return
    orbits = folder / "orbits.rnx"
    orbits.write_bytes(lzma.decompress((DATA / "multi" / "233h_rnx.nav.xz").read_bytes()))
    samples = run_signalsim(
        folder,
        utc=_KAMAKURA_START,
        place=_KAMAKURA,
        legs=[{"type": "Const", "time": _SIGNALSIM_S}],
        orbits=orbits,
        rate_hz=_SIGNALSIM_RATE_HZ,
        signals=list(_SIGNALSIM_NAMES.values()),
    )
    options = ["--format=ci8", f"--rate={_SIGNALSIM_RATE_HZ}", "--json"]
    for signal in ("auto", *_SIGNALSIM_NAMES):
        command = [*WIDELANE, "gps", "receive", samples, f"--signal={signal}", *options]
        fixes = json.loads(measured(command, folder)[0])["fixes"]
        require(fixes, f"{signal}, which gave no fix")
        yield Row(f"SignalSim, {signal}: the first fix", fixes[0]["time_s"], "s")
        yield Row("  its error", error_m(fixes[0], _KAMAKURA), "m", at_most=3)
        yield Row(
            f"  that of the last, of {fixes[-1]['systems']}",
            error_m(fixes[-1], _KAMAKURA),
            "m",
            at_most=3,
        )


def _pockets_beidou_orbits(log: list[list[str]], sky: Simulator) -> int:
    """How many satellites' frames it has decoded to the orbits that were sent."""
    sent, right = {each.prn: each for each in sky.skies[-1].ephemerides}, set()
    for fields in log:
        if fields[0] == "$NAV" and fields[3] == "B1CD":
            prn, digits = int(fields[4]), fields[-1]
            # The frame's PRN and time take 14 bits, and subframe 2 follows.
            second = int(digits, 16) >> (4 * len(digits) - 614) & ((1 << 600) - 1)
            require(beidou.read_ephemeris(prn, Frame(0, 2, second)) == sent[prn], "pocket_trk")
            right.add(prn)
    return len(right)


def pocketsdr(folder: Path) -> Iterator[Row]:
    """The whole command on one antenna with 36 satellites, beside it on the same file."""
    if not shutil.which("pocket_trk"):
        print("PocketSDR's pocket_trk is not installed")
        return
    for rate_hz in (4_000_000, 20_000_000):
        sky = Simulator(
            rate_hz=rate_hz,
            position=PLACE,
            start=START,
            array=1,
            signal=ALL_OF_L1,
            satellites=12,
            threads=CORES,
        )
        peer.write_samples(folder / "samples", sky, _POCKET_S)
        options = ["--format=sc16", f"--rate={rate_hz}", "--json", "--device=cpu"]
        output, ours_s, _ = measured([*WIDELANE, "gps", "receive", "samples", *options], folder)
        last = json.loads(output)["fixes"][-1]
        require(last["satellites"] == 36 and error_m(last, PLACE) < 3, "our receiver")
        theirs_s = measured(peer.pocket_command(folder / "samples", sky), folder)[1]
        log = [line.split(",") for line in (folder / "pocket.log").read_text().splitlines()]
        heard = {tuple(fields[2:4]) for fields in log if fields[0] == "$NAV"}
        yield Row(
            f"One antenna, {_POCKET_S} s at {rate_hz / 1e6:g} Msps, widelane", ours_s, "CPU s"
        )
        yield Row("  PocketSDR", theirs_s, "CPU s")
        yield Row("  its CPU time over ours", theirs_s / ours_s, "x", at_least=2)
        yield Row("  satellites whose message it read", len(heard), "of 36")
        yield Row("  B1C orbits that it decoded as sent", _pockets_beidou_orbits(log, sky), "of 12")
