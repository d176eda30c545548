"""The options of the `wifi` commands."""

from pathlib import Path
from typing import Any

import click

from widelane_cli._options import (
    FILE,
    FREQUENCY,
    NUMBER,
    choice,
    grouped,
    json_option,
    sample_options,
)

_common_options = grouped(
    json_option,
    click.option("--jsonl", is_flag=True, help="Stream events as JSON, one a line."),
    click.option(
        "--device",
        type=choice("auto", "cpu", "cuda"),
        default="auto",
        help="Only the CPU runs this.",
    ),
    click.option(
        "--threads", type=click.IntRange(1, 256), default=1, help="The most to use; this needs one."
    ),
    click.option("--plot", type=FILE, metavar="FILE.png", help="Draw the frames against time."),
)


@click.group()
def wifi() -> None:
    """802.11a/g frames."""


@wifi.command()
@sample_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="OUT.pcap",
    help="Or - for standard output.",
)
@_common_options
def receive(**options: Any) -> int:
    """Decode the OFDM frames in a recording of 20 Msps or more."""
    from widelane_cli._wifi_run import receive

    return receive(options)


@wifi.command()
@click.argument("capture", metavar="IN.pcap", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="OUT", required=True, help="A SigMF recording.")
@click.option("--mbps", type=NUMBER, required=True, help="6, 9, 12, 18, 24, 36, 48 or 54.")
@click.option("--rate", "rate_hz", type=FREQUENCY, default="20M", help="Sample rate (20M).")
@click.option("--frequency", type=FREQUENCY, default="5.18G", help="For the metadata (5.18G).")
@click.option("--gap-us", type=click.FloatRange(0, 1e5), default=16, help="After each frame (16).")
@_common_options
def transmit(**options: Any) -> int:
    """Modulate the 802.11 frames in a pcap or pcapng file."""
    from widelane_cli._wifi_run import transmit

    return transmit(options)
