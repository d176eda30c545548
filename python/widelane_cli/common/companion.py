"""Whether GNU Radio Companion finds the blocks, and `grc`, which starts it so that it does."""

import os
import shutil
import sys
from pathlib import Path

import click

from widelane import InputError
from widelane_cli.common.probe import probe

_BLOCK_FILES = "widelane*.yml"
_CONFIG = """
import inspect
from gnuradio import gr
from gnuradio.grc.core.Config import Config
newer = "install_prefix" in inspect.signature(Config).parameters
extra = {"install_prefix": gr.prefix()} if newer else {}
config = Config(version=gr.version(), prefs=gr.prefs(), **extra)
result = {"paths": list(config.block_paths), "own": config.hier_block_lib_dir}
"""


def _block_files() -> list[Path]:
    """Those of the checkout, or of the prefix that holds this package."""
    here = Path(__file__).resolve()
    prefixes = (*here.parents, Path(sys.prefix), Path("/usr/local"))
    for folder in (here.parents[3] / "grc", *(p / "share/gnuradio/grc/blocks" for p in prefixes)):
        if files := sorted(folder.glob(_BLOCK_FILES)):
            return files
    return []


def why_unlisted(fix: bool) -> str | None:
    """Why Companion would not list the blocks, or None if it would."""
    config, problem = probe(_CONFIG)
    files = _block_files()
    if problem or not files:
        return f"Companion is not usable ({problem})" if problem else "the block files are missing"
    folders = [Path(path) for path in (*config["paths"], config["own"])]
    unseen = [f for f in files if not any((folder / f.name).exists() for folder in folders)]
    if unseen and not fix:
        return f"it does not search {files[0].parent}; `widelane doctor --fix` links the blocks"
    for file in unseen:  # Companion ignores linked folders, so each file is linked
        link = Path(config["own"], file.name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # at most a dangling link, or it would have been seen
        link.symlink_to(file)
    return None


def why_not_run() -> str | None:
    """Companion runs flowgraphs with its own Python, which may not be ours."""
    program = shutil.which("gnuradio-companion")
    first = Path(program).read_bytes().partition(b"\n")[0] if program else b""
    python = os.fsdecode(first.removeprefix(b"#!")).split()
    if first.startswith(b"#!") and b"python" in first and shutil.which(python[0]):
        _, problem = probe("from gnuradio import widelane; result = None", python)
        if problem:
            return "Companion's own Python cannot import the blocks: start it with `widelane grc`"
    return None


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[FILE.grc]...", nargs=-1)
def grc(arguments: tuple[str, ...]) -> None:
    """Start GNU Radio Companion with these blocks, and with this Python."""
    program = shutil.which("gnuradio-companion")
    if not program:
        raise InputError("this GNU Radio has no gnuradio-companion; install it first")
    folders = [*(str(file.parent) for file in _block_files()[:1]), os.getenv("GRC_BLOCKS_PATH")]
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, program, *arguments])
