// The external kernels of the 802.11 stream programs, which call them through C pointers.
#pragma once

#include <cstdint>

#include "widelane/portable.h"

namespace widelane::wifi {

constexpr int kMostSteps = 33'024;  // 4095 bytes with their service, tail and pad bits

// The sum of a * conj(b), over a multiple of 8 values.
void dot(const Complex64* a, const Complex64* b, int64_t count, Complex64* sum) noexcept;

// Unscaled, with the sign of the exponent given.
void fft64(const Complex64* in, Complex64* out, int64_t sign) noexcept;

// Two soft values a step, within +-127, from state zero and perhaps back to it. `bits` gets a byte
// for each step.
void viterbi(const float* soft, int64_t steps, int64_t is_terminated, uint8_t* bits) noexcept;

}  // namespace widelane::wifi
