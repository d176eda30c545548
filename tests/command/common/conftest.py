from contextlib import closing

import pytest

from support import HERE
from widelane.gnss import NavigationFile, RinexWriter, Simulator
from widelane.utc import parse_utc

START, RATE_HZ, DURATION_S = "2026-06-01T12:00:10", 2_046_000, 4
EPOCH_MS = 1_464_350_428_000  # START in GPS time


@pytest.fixture(scope="session")
def quick_fix(tmp_path_factory):
    """The options of a `gps receive` that has fixes within 4 s, and the file of its samples."""
    folder = tmp_path_factory.mktemp("quick")
    samples = folder / "samples"
    simulator = Simulator(
        rate_hz=RATE_HZ, position=HERE, array=1, start=parse_utc(START), device="cpu"
    )
    with samples.open("wb") as file:
        for piece in simulator.pieces(DURATION_S * RATE_HZ):
            file.write(piece.tobytes())
    with closing(RinexWriter(folder)) as writer:
        writer.add(EPOCH_MS, HERE, [], NavigationFile(simulator.sky.ephemerides, None))
    orbits = next(folder.glob("*GN.rnx"))
    yield ["--format=sc16", f"--rate={RATE_HZ}", f"--time={START}", f"--nav={orbits}"], samples
    samples.unlink()
