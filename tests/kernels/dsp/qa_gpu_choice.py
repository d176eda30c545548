"""GPUs other than the one that the tests run on: older ones, and those that lock no pages."""

import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from support import ROOT, complex_noise
from widelane import InputError
from widelane.device import choice, choose_device, gpu_problem
from widelane.device.transfer import Copier


@pytest.fixture
def pretend(monkeypatch):
    def install(capability, compiled_from):
        device = SimpleNamespace(compute_capability=capability, synchronize=lambda: None, id=0)
        cuda = SimpleNamespace(
            Device=lambda: device,
            nvrtc=SimpleNamespace(getVersion=tuple, getSupportedArchs=lambda: (compiled_from, 90)),
            runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": b"Some GPU"}),
        )
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(__version__="14.0", cuda=cuda))
        gpu_problem.cache_clear()

    yield install
    gpu_problem.cache_clear()


@pytest.mark.parametrize(
    ("capability", "compiled_from", "cause"),
    [("61", 50, "capability 6.1, and the kernels need 7.0"), ("70", 75, "install the cuda12")],
)
def test_an_old_gpu_is_passed_over(pretend, capability, compiled_from, cause):
    pretend(capability, compiled_from)
    assert not choose_device("auto", gpu_is_faster=True).is_gpu
    with pytest.raises(InputError, match=cause):
        choose_device("cuda", gpu_is_faster=True)


@pytest.mark.parametrize("capability", ["70", "120"])
def test_a_newer_gpu_is_taken(pretend, capability):
    pretend(capability, 50)
    assert choose_device("auto", gpu_is_faster=True).is_gpu


def test_the_oldest_gpu_is_compiled_for():
    tool = runpy.run_path(str(ROOT / "tools/compile_cuda.py"))
    assert tool["OLDEST_ARCHITECTURE"] == choice.OLDEST_GPU


@pytest.mark.gpu
def test_pages_that_cannot_be_locked_are_copied_all_the_same(monkeypatch, caplog):
    import cupy

    register = cupy.cuda.runtime.hostRegister
    monkeypatch.setattr(cupy.cuda.runtime, "hostRegister", lambda *_: register(0, 0, 0))
    row, copier = complex_noise(0, 100_000), Copier()
    on_gpu, back = cupy.empty(row.shape, row.dtype), np.empty_like(row)
    copier.upload(row, on_gpu.data.ptr, lock=True)
    copier.download(back, on_gpu.data.ptr, lock=True)
    copier.release()
    assert np.array_equal(back, row) and np.array_equal((2 * on_gpu).get(), 2 * row)
    assert caplog.text.count("cannot be page-locked") == 1
