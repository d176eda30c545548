// Each satellite's beam: the covariance that it works against, its steering vector, its weights.
// Beam outputs are scaled to unit noise power, so |signal|^2 is a code period's SNR. For periods
// of a millisecond, an SNR of 1 is 30 dB-Hz.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// A satellite's strength is a plain mean over its first periods, and then a running mean.
constexpr int kSettlePeriods = 32;
constexpr double kPowerPeriods = 200;
// A new channel assumes at least this, 27 dB-Hz, which is below what a default search can find.
constexpr double kLeastFirstSnr = 0.5;
// The square of the SNR at which the strength is learned at half its usual rate: 25 dB-Hz.
constexpr double kHalfTrustSnrSquared = 0.1;
// A period counts as at most this many times its expected power, so that a pulse does no harm.
constexpr double kLargestPowerRise = 10;

// The covariance of the prompts' noise and its inverse, from the last kWindowBlocks statistics.
// A block of zeros is a gap: it gets a zero covariance, and channels coast through it.
WIDELANE_SHARED void solve_window(const Complex128* newest, int n, int code_chips,
                                  Complex128* covariance, Complex128* inverse) {
  const int size = statistics_size(n);
  double chips = 0;
  for (int b = 0; b < kWindowBlocks; ++b) chips += newest[n * n - b * size].re;
  const double scale = newest[n * n].re > 0 ? code_chips / chips : 0;
  for (int i = 0; i < n * n; ++i) {
    Complex128 sum{0, 0};
    for (int b = 0; b < kWindowBlocks; ++b) sum = sum + newest[i - b * size];
    covariance[i] = sum * scale;
  }
  // No loading is needed: in a chip-long sum a satellite lies below the noise, so a steering error
  // cannot cancel it, and invert() itself removes dependent elements.
  array::invert(covariance, n, 0, inverse);
}

// The satellite's SNR after one more period, given the SNR so far and that period's own.
WIDELANE_SHARED double updated_snr(double snr, double measured, Int64 updates) {
  const double count = double(updates + 1);
  if (updates < kSettlePeriods) {
    const double mean = updates ? snr + (measured - snr) / count : measured;
    return greater(mean, kLeastFirstSnr);
  }
  // A satellite that a jammer has buried keeps its last known strength.
  const double trust = snr * snr / (snr * snr + kHalfTrustSnrSquared);
  const double rate = trust / lesser(count, kPowerPeriods);
  return snr + rate * lesser(measured - snr, kLargestPowerRise * (snr + 1));
}

// Refines channel.steering from one period's prompts; `solved` is R^-1 times the steering vector.
WIDELANE_SHARED void learn_steering(const Setup& setup, int n, double period_s,
                                    const Complex128* prompts, const Complex128* inverse,
                                    const Complex128* solved, Channel& channel) {
  Complex128* a = channel.steering;
  const double snr = array::dot(a, solved, n).re;
  if (!(snr > 0)) return;
  const Complex128 symbol = array::dot(solved, prompts, n) * (1 / snr);
  const double measured = power(symbol) * snr - 1;
  const double new_snr = updated_snr(snr, measured, channel.updates);
  const double rescale = sqrt(new_snr / snr);

  // Direction, by Oja's rule. Scaling the step by R^-1 all but stops learning along a jammer, whose
  // cross-correlation would otherwise pass for signal; row by row, it ignores element gains.
  channel.steering_periods = lesser(channel.steering_periods + 1, setup.steering_time_s / period_s);
  const double rate = 1 / greater(channel.steering_periods, n);
  const Complex128 step = conj(symbol) * (rate * snr / greater(new_snr + 1, measured + 1));
  Complex128 residual[kMaxElements], whitened[kMaxElements];
  for (int i = 0; i < n; ++i) residual[i] = prompts[i] - a[i] * symbol;
  array::multiply(inverse, residual, n, whitened);
  for (int i = 0; i < n; ++i) {
    const double own = inverse[i * n + i].re;  // zero for an element that is left out
    a[i] = (a[i] + (own > 0 ? whitened[i] * (1 / own) : residual[i]) * step) * rescale;
  }

  // Turn slowly until the first element is real, so the carrier phase is that element's.
  const double turn = -rate * a[0].im * sqrt(n / array::dot(a, a, n).re);
  for (int i = 0; i < n; ++i) a[i] = a[i] * Complex128{1 - turn * turn / 2, turn};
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
