// The external kernels of the 802.11 stream programs, which call them through C pointers.
#pragma once

#include <cstdint>

#include "widelane/portable.h"

namespace widelane::wifi {

// Room for the longest frame: 4095 bytes with their service, tail and pad bits are at most 32,832.
constexpr int kMostSteps = 33'024;

// The sum of a * conj(b), over a multiple of 8 values.
void dot(const Complex64* a, const Complex64* b, int64_t count, Complex64* sum) noexcept;

// |dot(samples + lag, pattern, 64)| for 16 lags or more. It reads 63 samples more than that.
void match(const Complex64* samples, const Complex64* pattern, int64_t lags, float* sizes) noexcept;

// Takes 32 samples that follow 16 others, and gives five sums: of the 32, of the first 32, of the
// powers of each of those, and of each sample times the conjugate of that 16 before.
void sum_block(const Complex64* samples, Complex64* sums) noexcept;

// Rounds and clips `count` values, at most 512, and gives those that the first `picked` entries of
// `order` name, a multiple of 8. Index `count` gives a zero.
void pick(const float* values, int64_t count, const uint16_t* order, int64_t picked,
          int8_t* out) noexcept;

// The unscaled transform of 64 points. `sign` is the exponent's: -1 forward, and 1 inverse.
void fft64(const Complex64* in, Complex64* out, int64_t sign) noexcept;

// Decodes a frame that starts in state zero and, if it `is_terminated`, ends there. `soft` has two
// values a step. `bits` gets a byte for each step, and up to seven
// more.
void viterbi(const int8_t* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept;

}  // namespace widelane::wifi
