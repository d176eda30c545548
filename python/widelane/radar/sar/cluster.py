"""A job's tiles on Dask workers. Each task stands alone, so a lost one is simply run again."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.sar.projection.grid import Tile
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.projector import Projector
from widelane.radar.sar.projection.worker import Painter, Progress, Worker, silent

_CONNECT_S = 5
_WAIT_FOR_WORKERS_S = 120
_POLL_S = 1  # between looks at how many workers there are
_TASKS_PER_THREAD = 2  # in flight, which bounds the finished tiles that wait to be fetched


def form_tile(job: Job, pulses: np.ndarray, tile: Tile) -> np.ndarray:
    """The task that a Dask worker runs."""
    device = choose_device(job.settings.device, gpu_is_faster=False)
    projector = Projector(device, check_threads(job.settings.threads), job.interpolation)
    out = np.empty(tile.shape, np.complex64)
    Worker(job, projector).paint_tiles(pulses, [tile], within=tile, out=out, progress=silent)
    return out


@contextmanager
def painter(address: str, job: Job) -> Iterator[Painter]:
    """Connects to the scheduler at `address`, and gives a Painter that works on its cluster."""
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: install the cluster extra") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error

    def count_threads() -> int:
        try:
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_S)
        except TimeoutError:
            raise OSError(
                f"the scheduler at {address} had no worker for {_WAIT_FOR_WORKERS_S} s"
            ) from None
        return max(sum(client.nthreads().values()), 1)

    def finished(futures: list[distributed.Future]) -> Iterator[tuple[distributed.Future, Any]]:
        """The tasks that end within a short wait, each with its result."""
        try:
            done = distributed.wait(futures, timeout=_POLL_S, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            return
        for future in done:
            try:
                result = future.result(timeout=_CONNECT_S)
            except TimeoutError:  # Its worker died before it was fetched, so Dask runs it again.
                continue
            yield future, result

    def paint(pulses: np.ndarray, out: np.ndarray, progress: Progress) -> None:
        # As the result of a task, and not scattered, the inputs outlive any worker.
        inputs = [
            client.compute(dask.delayed(each, pure=False, traverse=False)) for each in (job, pulses)
        ]
        waiting = iter(job.tiles)
        running: dict[distributed.Future, Tile] = {}
        while True:
            room = max(_TASKS_PER_THREAD * count_threads() - len(running), 0)
            for tile in itertools.islice(waiting, room):
                running[client.submit(form_tile, *inputs, tile, pure=False)] = tile
            if not running:
                return
            for future, values in finished(list(running)):
                tile = running.pop(future)
                out[tile.rows, tile.columns] = values
                progress(1 / len(job.tiles))

    with client, client.as_current():
        yield paint
