"""How the memory cap is shared among the image, the pulses and FFBP's workspace."""

from dataclasses import dataclass

from widelane.errors import InputError
from widelane.radar.common.values import COMPLEX64_BYTES
from widelane.radar.sar.projection.grid import Grid, even_cuts
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.settings import SarSettings

# What every pulse costs throughout, for its position and the like. Autofocus also keeps what each
# pulse adds to several hundred pixels.
PULSE_BYTES, _FOCUSED_PULSE_BYTES = 256, 16_384
_HEIGHT_BYTES = 4
_SAMPLE_BYTES = 32  # allows for a few copies of a piece while it is read and converted
# Of the cap, the image may take half. The pulses and the workspace have these shares of what it
# leaves, and the rest is for temporary arrays.
_IMAGE_SHARE, _PIECE_SHARE, _WORKSPACE_SHARE = 0.5, 0.5, 0.3
_MOST_PULSES_IN_A_PIECE = 16_384
# The subaperture images that are made before they are projected. The CPU's stay in its cache.
_CPU_BATCH_BYTES, _GPU_BATCH_BYTES = 24 << 20, 2 << 30


@dataclass(frozen=True)
class MemoryShares:
    """The runs of pulses that are held at one time, and the room for subaperture images."""

    pieces: list[slice]
    workspace_bytes: int
    batch_bytes: int


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e6:.2g} MB"


def check_image_size(grid: Grid, cap_bytes: float) -> int:
    """The bytes of the image and its height map, which are refused if they exceed their share."""
    rows, columns = grid.shape
    pixel_bytes = COMPLEX64_BYTES if grid.heights_m is None else COMPLEX64_BYTES + _HEIGHT_BYTES
    image_bytes, allowed_bytes = rows * columns * pixel_bytes, _IMAGE_SHARE * cap_bytes
    if image_bytes > allowed_bytes:
        raise InputError(
            f"an image of {columns} × {rows} pixels takes {megabytes(image_bytes)}, and the memory "
            f"cap leaves it {megabytes(allowed_bytes)}: raise the cap or shrink the grid"
        )
    return image_bytes


def share_memory(
    history: PhaseHistory, grid: Grid, settings: SarSettings, *, profile_bins: int, is_gpu: bool
) -> MemoryShares:
    cap_bytes = settings.memory_bytes
    bytes_throughout = _FOCUSED_PULSE_BYTES if settings.autofocus else PULSE_BYTES
    left_bytes = cap_bytes - check_image_size(grid, cap_bytes) - history.pulses * bytes_throughout
    bytes_while_held = COMPLEX64_BYTES * profile_bins + _SAMPLE_BYTES * history.length
    most_pulses = min(int(_PIECE_SHARE * left_bytes // bytes_while_held), _MOST_PULSES_IN_A_PIECE)
    if most_pulses < 1:
        raise InputError(
            f"the memory cap of {megabytes(cap_bytes)} is too small for {history.pulses} pulses "
            f"of {history.length} samples beside the image"
        )
    workspace_bytes = int(_WORKSPACE_SHARE * left_bytes)
    return MemoryShares(
        pieces=even_cuts(slice(0, history.pulses), most_pulses),
        workspace_bytes=workspace_bytes,
        batch_bytes=min(workspace_bytes, _GPU_BATCH_BYTES if is_gpu else _CPU_BATCH_BYTES),
    )
