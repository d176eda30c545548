"""The options of the `dvbt` commands."""

from typing import Any

import click

from widelane.settings import dvbt as settings
from widelane_cli.common.options import (
    FILE,
    FREQUENCY,
    STREAM,
    common_options,
    overwrite_option,
    sample_options,
    setting_option,
)


@click.group()
def dvbt() -> None:
    """DVB-T and DVB-T2 television."""


@dvbt.command()
@sample_options
@click.option(
    "-o",
    "--output",
    type=STREAM,
    metavar="OUT.ts",
    required=True,
    help="The transport stream, or - for standard output.",
)
# The engine checks the width, since it also takes 0 for any width.
@setting_option("--bandwidth", settings.BANDWIDTH, type=FREQUENCY)
@setting_option("--standard", settings.STANDARD)
@setting_option("--stream", settings.STREAM)
@setting_option("--plp", settings.PLP)
@click.option("--service", metavar="NAME", help="Keep only the service of this name or number.")
@common_options
def receive(**options: Any) -> int:
    """Find the DVB-T or DVB-T2 multiplex in a recording, and write its transport stream."""
    from widelane_cli.dvbt.receive import run

    return run(options)


@dvbt.command()
@click.argument("source", metavar="[IN.ts]", type=FILE, required=False)
@click.option("-o", "--output", type=FILE, metavar="OUT", required=True, help="A SigMF recording.")
@setting_option("--mode", settings.MODE)
@setting_option("--guard", settings.GUARD)
@setting_option("--constellation", settings.CONSTELLATION)
@setting_option("--code-rate", settings.CODE_RATE)
@setting_option("--cell-id", settings.CELL_ID)
@setting_option("--bandwidth", settings.SENT_BANDWIDTH, type=FREQUENCY)
@setting_option("--frequency", settings.RECORDED_FREQUENCY)
@setting_option("--duration", settings.DURATION)
@overwrite_option
@common_options
def transmit(**options: Any) -> int:
    """Modulate a transport stream as DVB-T, or without one a test stream."""
    from widelane_cli.dvbt.transmit import run

    return run(options)
