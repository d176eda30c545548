"""GNU Radio Companion: whether it finds the blocks, and the commands that start it so that it does.

Two things keep Companion from a module that is in a venv. It does not search the venv for block
definitions, and it runs on the Python that its first line names, which cannot import the blocks.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import click

from widelane import InputError
from widelane.installed import block_definitions
from widelane_cli.common.probe import probe

# Asks Companion where it looks. Newer releases of GNU Radio 3.10 need to be told their prefix.
_FOLDERS_PROBE = """
import inspect
from gnuradio import gr
from gnuradio.grc.core.Config import Config
newer = "install_prefix" in inspect.signature(Config).parameters
extra = {"install_prefix": gr.prefix()} if newer else {}
config = Config(version=gr.version(), prefs=gr.prefs(), **extra)
result = {"searched": list(config.block_paths), "users_own": config.hier_block_lib_dir}
"""
BLOCKS_PROBE = "from gnuradio import widelane; result = None"


def why_unlisted(*, fix: bool) -> str | None:
    """Why Companion would not list the blocks, or None if it would.

    Args:
        fix: Whether to link the definitions that it misses into the user's own folder of blocks.
    """
    folders, problem = probe(_FOLDERS_PROBE)
    if problem:
        return f"Companion is not usable ({problem})"
    definitions = block_definitions()
    if not definitions:
        return "the block files are missing"

    users_own = Path(folders["users_own"])
    searched = [*map(Path, folders["searched"]), users_own]
    unseen = [
        file for file in definitions if not any((path / file.name).exists() for path in searched)
    ]
    if unseen and not fix:
        return f"it does not search {unseen[0].parent}; `widelane doctor --fix` links the blocks"
    for file in unseen:  # Companion ignores linked folders, so each file is linked
        link = users_own / file.name
        users_own.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # at most a dangling link, or it would have been seen
        link.symlink_to(file)
    return None


def _companions_python() -> list[str] | None:
    """The command in the `#!` line of gnuradio-companion, if that starts a Python."""
    program = shutil.which("gnuradio-companion")
    if not program:
        return None
    first_line = os.fsdecode(Path(program).read_bytes().partition(b"\n")[0])
    if not first_line.startswith("#!") or "python" not in first_line:
        return None
    command = first_line.removeprefix("#!").split()
    return command if shutil.which(command[0]) else None


def why_not_run() -> str | None:
    """Why a Companion that is started by its own name could not run the blocks, or None."""
    if python := _companions_python():
        _, problem = probe(BLOCKS_PROBE, python)
        if problem:
            return "Companion's own Python cannot import the blocks: start it with `widelane grc`"
    return None


def _become(name: str, arguments: tuple[str, ...]) -> NoReturn:
    """Replace this process with one of GNU Radio's programs, on this Python, with these blocks."""
    program = shutil.which(name)
    if not program:
        raise InputError(f"this GNU Radio has no {name}; install it first")
    folders = [str(file.parent) for file in block_definitions()[:1]]
    if users_folders := os.getenv("GRC_BLOCKS_PATH"):
        folders.append(users_folders)
    os.environ["GRC_BLOCKS_PATH"] = os.pathsep.join(folders)
    os.execv(sys.executable, [sys.executable, program, *arguments])


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[FILE.grc]...", nargs=-1)
def grc(arguments: tuple[str, ...]) -> None:
    """Start GNU Radio Companion with these blocks, and with this Python."""
    _become("gnuradio-companion", arguments)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="FILE.grc...", nargs=-1, required=True)
def grcc(arguments: tuple[str, ...]) -> None:
    """Compile flowgraphs that use these blocks to Python programs.

    The options are those of GNU Radio's grcc: -o FOLDER chooses where the programs go, and -r runs
    the last one.
    """
    _become("grcc", arguments)
