"""The options of the `wifi` commands."""

from typing import Any

import click

from widelane.settings.wifi import BANDWIDTH, GAP_US, MBPS, RECORDED_FREQUENCY, SAMPLE_RATE
from widelane_cli.common.options import (
    FILE,
    FREQUENCY,
    NUMBER,
    STREAM,
    common_options,
    overwrite_option,
    sample_options,
    setting_option,
)


@click.group()
def wifi() -> None:
    """802.11a, g, p and n frames, on one CPU thread."""


@wifi.command()
@sample_options
@click.option("-o", "--output", type=STREAM, metavar="OUT.pcap", help="Or - for standard output.")
@setting_option("--bandwidth", BANDWIDTH, type=FREQUENCY)
@click.option("--keep-bad", is_flag=True, help="Write the frames with a wrong FCS to the pcap too.")
@common_options
def receive(**options: Any) -> int:
    """Decode the OFDM frames in a recording."""
    from widelane_cli.wifi.run import receive

    return receive(options)


@wifi.command()
@click.argument("capture", metavar="IN.pcap", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="OUT", required=True, help="A SigMF recording.")
@click.option("--mbps", type=NUMBER, required=True, help=MBPS.description)  # with no default here
@setting_option("--rate", SAMPLE_RATE)
@setting_option("--bandwidth", BANDWIDTH, type=FREQUENCY)
@setting_option("--frequency", RECORDED_FREQUENCY)
@setting_option("--gap-us", GAP_US)
@overwrite_option
@common_options
def transmit(**options: Any) -> int:
    """Modulate the 802.11 frames in a pcap or pcapng file."""
    from widelane_cli.wifi.run import transmit

    return transmit(options)
