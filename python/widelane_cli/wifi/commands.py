"""The options of the `wifi` commands."""

from typing import Any

import click

from widelane_cli.common.options import (
    FILE,
    FREQUENCY,
    NUMBER,
    STREAM,
    common_options,
    overwrite_option,
    sample_options,
)


@click.group()
def wifi() -> None:
    """802.11a/g frames, on one CPU thread."""


@wifi.command()
@sample_options
@click.option(
    "-o",
    "--output",
    type=STREAM,
    metavar="OUT.pcap",
    help="Or - for standard output.",
)
@common_options
def receive(**options: Any) -> int:
    """Decode the OFDM frames in a recording of 20 Msps or more."""
    from widelane_cli.wifi.run import receive

    return receive(options)


@wifi.command()
@click.argument("capture", metavar="IN.pcap", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="OUT", required=True, help="A SigMF recording.")
@click.option("--mbps", type=NUMBER, required=True, help="6, 9, 12, 18, 24, 36, 48 or 54.")
@click.option("--rate", "rate_hz", type=FREQUENCY, default="20M", help="Sample rate (20M).")
@click.option("--frequency", type=FREQUENCY, default="5.18G", help="For the metadata (5.18G).")
@click.option("--gap-us", type=click.FloatRange(0, 1e5), default=16, help="After each frame (16).")
@overwrite_option
@common_options
def transmit(**options: Any) -> int:
    """Modulate the 802.11 frames in a pcap or pcapng file."""
    from widelane_cli.wifi.run import transmit

    return transmit(options)
