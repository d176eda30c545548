// The external kernels of the 802.11 stream programs, which call them through C pointers.
#pragma once

#include <cstdint>

#include "widelane/portable.h"

namespace widelane::wifi {

// Room for the longest frame: 4095 bytes with their service, tail and pad bits are at most 32,832.
constexpr int kMostSteps = 33'024;

// The sum of a * conj(b), over a multiple of 8 values.
void dot(const Complex64* a, const Complex64* b, int64_t count, Complex64* sum) noexcept;

// The unscaled transform of 64 points. `sign` is the exponent's: -1 forward, and 1 inverse.
void fft64(const Complex64* in, Complex64* out, int64_t sign) noexcept;

// Decodes a frame that starts in state zero and, if it `is_terminated`, ends there. `soft` has two
// values a step, which are clipped to +-127. `bits` gets a byte for each step, and up to seven
// more.
void viterbi(const float* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept;

}  // namespace widelane::wifi
