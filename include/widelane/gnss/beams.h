// Each satellite's beam: the covariance that it works against, and its weights. These are formed
// anew in every code period, and scaled so that the beam's noise has unit power.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// The channels take the inverse as floats. Noise too faint for that, under 1e-17, counts as
// silence.
constexpr double kLargestInverse = 1e32;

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
  bool is_too_faint = false;
  for (int i = 0; i < n; ++i) is_too_faint |= inverse[i * n + i].re > kLargestInverse;
  for (int i = 0; i < n * n && is_too_faint; ++i) inverse[i] = {0, 0};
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

// Applebaum's iteration starts from MVDR too.
WIDELANE_SHARED bool uses_mvdr(const Setup& setup, const Channel& channel) {
  const bool is_starting = setup.method == array::kApplebaum && channel.updates == 0;
  return !channel.fixed_weights && (setup.method == array::kMvdr || is_starting);
}

// Sets channel.weights for unit noise and returns the satellite's amplitude in that beam. `solved`
// is R^-1 times the steering vector, and `snr` their inner product, which is also its noise.
WIDELANE_SHARED float form_mvdr_weights(int n, const Complex64* solved, float snr,
                                        Channel& channel) {
  if (!(snr > 0)) return 0;
  const float norm = 1 / sqrtf(snr);
  for (int i = 0; i < n; ++i) channel.weights[i] = solved[i] * norm;
  return snr * norm;
}

// The same for any other beam. Its noise takes doubles, as it is what a null leaves of a jammer.
WIDELANE_SHARED float form_other_weights(const Setup& setup, int n, const Complex128* covariance,
                                         const Complex64* inverse, Channel& channel) {
  Complex64* weights = channel.weights;
  const bool adapts = !channel.fixed_weights;
  if (adapts && setup.method == array::kPowerInversion) array::invert_power(inverse, n, weights);
  if (adapts && setup.method == array::kFirstElement) {
    for (int i = 0; i < n; ++i) weights[i] = {i == 0 ? 1.f : 0.f, 0};
  }
  Complex128 w[kMaxElements], steering[kMaxElements], covariance_w[kMaxElements];
  for (int i = 0; i < n; ++i) {
    w[i] = widen(weights[i]);
    steering[i] = widen(channel.steering[i]);
  }
  if (adapts && setup.method == array::kApplebaum)
    array::applebaum_step(covariance, steering, n, w);
  array::multiply(covariance, w, n, covariance_w);
  const double noise = array::dot(w, covariance_w, n).re;
  const Complex128 response = array::dot(w, steering, n);
  if (!(noise > 0 && power(response) > 0)) return 0;
  // A real response keeps the carrier phase where it was, however the weights move.
  const double norm = 1 / sqrt(noise * power(response));
  for (int i = 0; i < n; ++i) weights[i] = narrow(w[i] * (response * norm));
  return float(power(response) * norm);
}

}  // namespace widelane::gnss
