// Covariance and beamforming of raw samples on the CPU.
#pragma once

#include "widelane/rows.h"

namespace widelane::array {

// Writes the sum of x x^H over all samples to `sum`, as [element][element].
void covariance(const Rows& rows, Complex128* sum);

// outputs[b][n] = weights[b]^H x[n]; `weights` is [beam][element].
void beamform(const Rows& rows, const Complex64* weights, size_t beams, Complex64* const* outputs);

}  // namespace widelane::array
