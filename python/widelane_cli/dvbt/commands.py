"""The options of the `dvbt` commands."""

from typing import Any

import click

from widelane_cli.common.options import FREQUENCY, STREAM, choice, common_options, sample_options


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
@click.option("--bandwidth", type=FREQUENCY, help="The channel's width, such as 8M (detected).")
@click.option(
    "--stream", type=choice("hp", "lp"), default="hp", help="Of a hierarchical signal (hp)."
)
@common_options
def receive(**options: Any) -> int:
    """Find the multiplex in a recording, and write its transport stream."""
    from widelane_cli.dvbt.receive import run

    return run(options)
