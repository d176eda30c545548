"""The options of the `dvbt` commands."""

from typing import Any

import click

from widelane.settings import dvbt as settings
from widelane_cli.common.options import (
    FREQUENCY,
    STREAM,
    common_options,
    sample_options,
    setting_option,
)


@click.group()
def dvbt() -> None:
    """DVB-T television."""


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
@setting_option("--stream", settings.STREAM)
@common_options
def receive(**options: Any) -> int:
    """Find the multiplex in a recording, and write its transport stream."""
    from widelane_cli.dvbt.receive import run

    return run(options)
