"""Measures the speed targets. docs/performance.md gives the method and the latest figures."""

import os
import platform
import tempfile
from pathlib import Path

import click

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # "one core" must mean one

import antijam
import coding
import commands
import day
import dvbt
import dvbt2
import endurance
import field
import gps
import integrity
import ldpc
import live_pipe
import mmwave
import ofdm
import outside_motion
import outside_systems
import sar
import station
import stream
import systems
import wifi
from widelane.device import choose_device, gpu_problem

BENCHMARKS = {
    "commands": commands.commands,
    "acquisition": gps.acquisition,
    "array": gps.array,
    "antenna": gps.antenna,
    "start-up": gps.start_up,
    "taps": antijam.taps,
    "l5": antijam.l5,
    "l5-peer": gps.l5_peer,
    "systems": systems.one_band,
    "two-bands": systems.two_bands,
    "skies": systems.skies,
    "signalsim": outside_systems.signalsim,
    "pocketsdr": outside_systems.pocketsdr,
    "jamming": antijam.limits,
    "motion": field.motion,
    "outside-motion": outside_motion.turns,
    "oscillators": field.oscillators,
    "weak": field.weak,
    "echoes": field.echoes,
    "excision": field.excision,
    "drops": field.drops,
    "integrity": integrity.mixed,
    "nulling": integrity.nulling,
    "turning": integrity.turning,
    "false-alarms": integrity.false_alarms,
    "paced": station.paced,
    "pipe": live_pipe.paced,
    "day": day.day,
    "viterbi": coding.viterbi,
    "scrambler": coding.scrambler,
    "fft": ofdm.fft,
    "dvbt": dvbt.engine,
    "dvbt-command": dvbt.command,
    "stream": stream.language,
    "ax25": stream.ax25,
    "wifi": wifi.phy,
    "wifi-multipath": wifi.multipath,
    "sar": sar.cpu,
    "sar-gpu": sar.gpu,
    "dvbt2": dvbt2.engine,
    "dvbt2-command": dvbt2.command,
    "dvbt2-examples": dvbt2.examples,
    "dvbt2-sensitivity": dvbt2.sensitivity,
    "ldpc": ldpc.cpu,
    "ldpc-gpu": ldpc.gpu,
    "ldpc-loss": ldpc.loss,
    "mmwave": mmwave.cpu,
    "mmwave-gpu": mmwave.gpu,
    "tenfold": endurance.tenfold,
    "endings": endurance.endings,
}


def _cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if "model name" in line:
            return line.partition(": ")[2]
    return platform.machine()


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--folder", type=click.Path(exists=True), help="For 13 GB of temporary recordings.")
def main(names: tuple[str, ...], folder: str | None) -> None:
    """Run the named benchmarks, or all of them."""
    gpu = gpu_problem() or choose_device("cuda", gpu_is_faster=True).name
    print(f"CPU: {_cpu_name()}, {len(os.sched_getaffinity(0))} cores. GPU: {gpu}.\n")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for row in BENCHMARKS[name](Path(scratch)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
