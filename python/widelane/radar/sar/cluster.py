"""A job's tiles on Dask workers. Each task stands alone, so a lost one is simply run again."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.radar.common.grid import Tile
from widelane.radar.sar.projection.job import Job
from widelane.radar.sar.projection.projector import Projector
from widelane.radar.sar.projection.worker import Painter, Progress, Worker, silent

_CONNECT_S = 5
_WORKERS_S = 120
_TASKS_PER_THREAD = 2  # in flight, which bounds the finished tiles that wait to be fetched


def form_tile(job: Job, pulses: np.ndarray, tile: Tile) -> np.ndarray:
    device = choose_device(job.settings.device, gpu_is_faster=False)
    projector = Projector(device, check_threads(job.settings.threads), job.interpolation)
    out = np.empty(tile.shape, np.complex64)
    Worker(job, projector).paint_tiles(pulses, [tile], tile, out, silent)
    return out


@contextmanager
def painter(address: str, job: Job) -> Iterator[Painter]:
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: install the cluster extra") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error

    def threads() -> int:
        try:
            client.wait_for_workers(1, timeout=_WORKERS_S)
        except TimeoutError:
            raise OSError(f"the scheduler at {address} had no worker for {_WORKERS_S} s") from None
        return max(sum(client.nthreads().values()), 1)

    def paint(pulses: np.ndarray, out: np.ndarray, progress: Progress) -> None:
        # As the result of a task, and not scattered, the inputs outlive any worker.
        inputs = [
            client.compute(dask.delayed(one, pure=False, traverse=False)) for one in (job, pulses)
        ]
        waiting = iter(job.tiles)
        running: dict[distributed.Future, Tile] = {}
        while True:
            for tile in itertools.islice(
                waiting, max(_TASKS_PER_THREAD * threads() - len(running), 0)
            ):
                running[client.submit(form_tile, *inputs, tile, pure=False)] = tile
            if not running:
                return
            try:
                done = distributed.wait(
                    list(running), timeout=1, return_when="FIRST_COMPLETED"
                ).done
            except TimeoutError:
                continue
            for future in done:
                try:
                    values = future.result(timeout=_CONNECT_S)
                except TimeoutError:  # its worker died before the tile was fetched
                    continue
                tile = running.pop(future)
                out[tile.rows, tile.columns] = values
                progress(1 / len(job.tiles))

    with client, client.as_current():
        yield paint
