"""Decodes LDPC words, and the BCH words within them, on either back end."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import _widelane
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.device.kernels import by_value, kernel, launch
from widelane.errors import InputError
from widelane.fec.ldpc.bch import BchCode, bit_remainders
from widelane.fec.ldpc.code import GROUP_BITS, LdpcCode
from widelane.fec.ldpc.levels import as_steps, scales_for
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.fec import LDPC_ITERATIONS

_MOST_GRID_ROWS = 65_535
_BLOCK_THREADS = 384  # as in ldpc.cu
_BLOCKS_PER_PROCESSOR = 12  # a few times what fits at once, so that slow words even out


@dataclass(frozen=True)
class DecodedWords:
    """What an LdpcDecoder made of some words.

    Attributes:
        data: Each word's message as bytes, with the high bit first.
        is_good: Whether it is right, as far as the codes can tell.
        iterations: Those that the LDPC code took, or -1 if it was never satisfied.
    """

    data: np.ndarray
    is_good: np.ndarray
    iterations: np.ndarray


class LdpcDecoder:
    """Layered belief propagation in 8 bits, which stops as soon as a word is right.

    Args:
        code: Which code.
        bch: Whether to go on through the BCH code, and give the message without its parity.
        iterations: The most that a word may take.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The CPU's threads, each of which takes whole words.
    """

    def __init__(
        self,
        code: LdpcCode,
        *,
        bch: bool = True,
        iterations: int = LDPC_ITERATIONS.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.code, self.bch = code, BchCode(code) if bch else None
        self._iterations, self._threads = LDPC_ITERATIONS.check(iterations), check_threads(threads)
        self.device = choose_device(device, gpu_is_faster=False)
        self._edges, self._starts = (self.device.xp.asarray(part) for part in code.matrix)

    def decode(self, soft: np.ndarray, *, are_ratios: bool = False) -> DecodedWords:
        """Decode soft bits, in which a one is positive.

        Args:
            soft: Whole words of floats or signed bytes, as [word, bit] or in one row.
            are_ratios: Whether they are true log-likelihood ratios. Otherwise they may have any
                level, which costs a few more iterations.
        """
        soft = np.asarray(soft)
        if soft.dtype.kind not in "fi" or soft.size % self.code.bits:
            raise InputError(f"soft bits must be signed, in whole words of {self.code.bits}")
        soft = soft.reshape(-1, self.code.bits)
        scales = np.ones(len(soft), np.float32)
        if len(soft) and not are_ratios:
            scales = scales_for(self.code, soft)
        xp = self.device.xp
        with np.errstate(over="ignore", invalid="ignore"):
            return self.decode_steps(as_steps(xp.asarray(soft) * xp.asarray(scales)[:, None], xp))

    def decode_steps(self, steps: Any, *, is_grouped: bool = False) -> DecodedWords:
        """Decode the decoder's own format, with no conversion.

        Args:
            steps: Log-likelihood ratios in sixths, as int8 [word, bit] on the decoder's device.
            is_grouped: Whether the parity is still interleaved, as DVB-T2 sends it.
        """
        xp, code = self.device.xp, self.code
        if steps.dtype != np.int8 or steps.shape[1:] != (code.bits,):
            raise InputError(f"the steps must be int8 [word, {code.bits}], not {steps.shape}")
        steps = xp.ascontiguousarray(steps)
        words = xp.empty((len(steps), code.information_bits // 8), np.uint8)
        passes = xp.empty(len(steps), np.int32)
        if self.device.is_gpu and len(steps):
            self._run_on_gpu(steps, is_grouped, words, passes)
        elif len(steps):
            options = is_grouped, self._iterations
            matrix = self._edges, self._starts
            _widelane.fec.decode_ldpc(*matrix, steps, *options, words, passes, self._threads)
        suspects = self._bch_suspects(words) if self.bch and self.device.is_gpu else slice(None)
        words, passes = self.device.to_host(words), self.device.to_host(passes)
        if self.bch is None:
            return DecodedWords(words, passes >= 0, passes)
        is_good, mended = np.ones(len(words), bool), words[suspects]
        is_good[suspects] = self.bch.correct(mended) >= 0
        words[suspects] = mended
        # Silence comes out as zeros, which are a BCH word.
        is_good[passes < 0] &= words[passes < 0].any(axis=1)
        return DecodedWords(words[:, : self.bch.message_bytes], is_good, passes)

    @cached_property
    def _bit_remainders(self) -> Any:
        return self.device.xp.asarray(bit_remainders(self.code))

    def _bch_suspects(self, words: Any) -> np.ndarray:
        """Which of those on the GPU are not BCH words."""
        remainders = self.device.xp.zeros((len(words), 3), np.uint64)
        for first in range(0, len(words), _MOST_GRID_ROWS):
            some = words[first : first + _MOST_GRID_ROWS]
            arguments = some, self._bit_remainders, remainders[first:]
            launch("fec/bch.cu", "add_remainders", words.shape[1], *arguments, rows=len(some))
        return remainders.get().any(axis=1)

    @cached_property
    def _most_blocks(self) -> int:
        processors = self.device.xp.cuda.Device().attributes["MultiProcessorCount"]
        return _BLOCKS_PER_PROCESSOR * int(processors)

    def _run_on_gpu(self, steps: Any, is_grouped: bool, words: Any, passes: Any) -> None:
        xp, code = self.device.xp, self.code
        most_edges = int(np.diff(code.matrix[1]).max())
        run = kernel("fec/ldpc.cu", "decode_words", f"EDGES={most_edges}")
        run.max_dynamic_shared_size_bytes = max(code.bits, run.max_dynamic_shared_size_bytes)
        blocks = min(len(steps), self._most_blocks)
        messages = xp.empty((blocks, code.layers, -(-most_edges // 4), _BLOCK_THREADS), np.uint32)
        pointers = self._edges.data.ptr, self._starts.data.ptr
        matrix = by_value(struct.pack("2Q2i", *pointers, code.layers, code.bits // GROUP_BITS))
        numbers = map(np.int32, (len(steps), is_grouped, self._iterations))
        arguments = matrix, steps, *numbers, messages, words, passes
        run((blocks,), (_BLOCK_THREADS,), arguments, shared_mem=code.bits)
