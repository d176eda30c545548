"""Whole commands by the wall clock, as a user waits for them: start-up and files included.

The GPS command is timed in gps.py, whose `array` benchmark has its large recording at hand.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dvbt
import mmwave
import sar
import wifi
from measure import Row, command_wall_s, devices, require
from widelane.radar import write_history
from widelane.wifi.capture import read_psdus

_WIFI_FRAMES = 100  # in the piece that repeats
_WIFI_S = 10


def _repeat_into(path: Path, samples: np.ndarray, times: int) -> None:
    with path.open("wb") as file:
        file.writelines([samples.data] * times)


def _television(folder: Path) -> Iterator[Row]:
    samples, packets = dvbt.superframe_and_packets(folder)
    arguments = ["dvbt", "receive", "air", "--format=fc32", f"--rate={dvbt.RATE_HZ}", "-o", "ts"]
    for superframes in (24, 240):
        _repeat_into(folder / "air", samples, superframes)
        duration_s = superframes * dvbt.SUPERFRAME_S
        for device in devices():
            wall_s = command_wall_s(arguments, folder, device)
            received = np.fromfile(folder / "ts", np.uint8).reshape(-1, packets.shape[1])
            dvbt.check_packets(received, packets, superframes)
            yield Row(f"DVB-T, {duration_s:.0f} s, {device}", duration_s / wall_s, "x real time")


def _wireless(folder: Path) -> Iterator[Row]:
    arguments = ["wifi", "receive", "air", "--format=fc32", "--rate=20M", "-o", "pcap"]
    for mbps in (6, 54):
        samples = wifi.frames_on_air(mbps, 1500, 30, _WIFI_FRAMES)
        times = round(_WIFI_S * 20e6 / len(samples))
        _repeat_into(folder / "air", samples, times)
        wall_s = command_wall_s(arguments, folder, "cpu")
        frames = sum(1 for _ in read_psdus(folder / "pcap"))
        require(frames == times * _WIFI_FRAMES, "the Wi-Fi command")
        speed = times * len(samples) / 20e6 / wall_s
        yield Row(f"Wi-Fi, {_WIFI_S} s at {mbps} Mbit/s, cpu", speed, "x real time")


def _synthetic_aperture(folder: Path) -> Iterator[Row]:
    for device in devices():
        history = sar.six_targets(4 if device == "cuda" else 1)
        write_history(folder / "pulses.npz", history)
        wall_s = command_wall_s(["sar", "form", "pulses.npz", "-o", "image.npz"], folder, device)
        image = np.load(folder / "image.npz")["image"]
        require(abs(np.abs(image).max() / history.pulses - 1) < 0.1, "the SAR command")
        yield Row("SAR, {} x {} pixels, {}".format(*image.shape, device), wall_s, "s")


def _millimetre_wave(folder: Path) -> Iterator[Row]:
    arguments = mmwave.form_command(folder, mmwave.scan_of(161))
    for device in devices():
        wall_s = command_wall_s(arguments, folder, device)
        mmwave.check_volume_file(folder)
        yield Row(f"Millimetre wave, 161 x 161 x 201, {device}", wall_s, "s")


def commands(folder: Path) -> Iterator[Row]:
    for benchmark in (_television, _wireless, _synthetic_aperture, _millimetre_wave):
        yield from benchmark(folder)
