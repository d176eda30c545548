// Each satellite's beam: the covariance that it works against, and its weights. These are formed
// anew in every code period, and scaled so that the beam's noise has unit power.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// The covariance of the prompts' noise and its inverse, from the last kWindowBlocks statistics.
// A block of zeros is a gap: it gets a zero covariance, and channels coast through it.
WIDELANE_SHARED void solve_window(const Setup& setup, const Complex128* newest, int n,
                                  Complex128* covariance, Complex128* inverse) {
  const int size = setup.shapes * statistics_size(n);
  double chips = 0;
  for (int b = 0; b < kWindowBlocks; ++b) chips += newest[n * n - b * size].re;
  const double scale = newest[n * n].re > 0 ? setup.code_chips / chips : 0;
  for (int i = 0; i < n * n; ++i) {
    Complex128 sum{0, 0};
    for (int b = 0; b < kWindowBlocks; ++b) sum = sum + newest[i - b * size];
    covariance[i] = sum * scale;
  }
  // No loading is needed: in a chip-long sum a satellite lies below the noise, so a steering error
  // cannot cancel it, and invert() itself removes dependent elements.
  array::invert(covariance, n, 0, inverse);
}

// A spoofer is nulled as if it were a jammer this much stronger than all else from its direction.
constexpr double kNullPower = 1e4;

// Adds the nulls to a covariance, and to its inverse by the formula of Sherman and Morrison.
WIDELANE_SHARED void add_nulls(const Setup& setup, int n, Complex128* covariance,
                               Complex128* inverse) {
  for (int k = 0; k < setup.null_count; ++k) {
    const Complex128* null = setup.nulls + k * kMaxElements;
    Complex128 solved[kMaxElements];
    array::multiply(inverse, null, n, solved);
    const double snr = array::dot(null, solved, n).re;
    if (!(snr > 0)) continue;
    const double added = kNullPower / snr, removed = added / (1 + kNullPower);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) {
        covariance[i * n + j] = covariance[i * n + j] + null[i] * conj(null[j]) * added;
        inverse[i * n + j] = inverse[i * n + j] - solved[i] * conj(solved[j]) * removed;
      }
    }
  }
}

WIDELANE_SHARED bool keeps_to_nulls(const Setup& setup, const Channel& channel) {
  return setup.null_count > 0 && channel.role != kFalse;
}

// Sets channel.weights for unit noise and returns the satellite's amplitude in that beam.
WIDELANE_SHARED double form_weights(const Setup& setup, int n, const Complex128* covariance,
                                    const Complex128* inverse, const Complex128* solved,
                                    Channel& channel) {
  Complex128* w = channel.weights;
  if (!channel.fixed_weights) {
    if (setup.method == array::kApplebaum && channel.updates > 0) {
      array::applebaum_step(covariance, channel.steering, n, w);
    } else if (setup.method == array::kPowerInversion) {
      array::invert_power(inverse, n, w);
    } else if (setup.method == array::kFirstElement) {
      for (int i = 0; i < n; ++i) w[i] = {i == 0 ? 1.0 : 0.0, 0};
    } else {  // MVDR, from which Applebaum's iteration starts too
      for (int i = 0; i < n; ++i) w[i] = solved[i];
    }
  }
  Complex128 covariance_w[kMaxElements];
  array::multiply(covariance, w, n, covariance_w);
  const double noise = array::dot(w, covariance_w, n).re;
  const Complex128 response = array::dot(w, channel.steering, n);
  if (!(noise > 0 && power(response) > 0)) return 0;
  // A real response keeps the carrier phase where it was, however the weights move.
  const double norm = 1 / sqrt(noise * power(response));
  for (int i = 0; i < n; ++i) w[i] = w[i] * (response * norm);
  return power(response) * norm;
}

}  // namespace widelane::gnss
