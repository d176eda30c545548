// Learns each satellite's steering vector from its prompts. The vector's length is the satellite's
// strength. Both are averaged for long while they keep still, and briefly while they change.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// The strength is a running mean over this many periods, or this many steps if that is longer.
constexpr float kStrengthPeriods = 200, kStrengthSteps = 50;
// For its first periods a channel assumes at least 27 dB-Hz, about the least that a search finds.
constexpr int kSettlePeriods = 32;
constexpr float kLeastFirstSnr = 0.5;
// The square of a step's SNR at which it is learned from at half the usual rate.
constexpr float kHalfTrustSnrSquared = 0.1;
// A step counts as at most this many times its expected power, so that a pulse does no harm.
constexpr float kLargestPowerRise = 10;
// The strength has jumped if its errors, each limited to three deviations, have this mean over
// eight steps. That is five deviations of the mean. It then starts again from a few steps' worth.
constexpr float kLargestSurprise = 3, kSurpriseSteps = 8, kSurpriseOfJump = 1.3;
constexpr float kStepsAfterJump = 4;

// A step's SNR after one more step, given the SNR so far and that step's own.
WIDELANE_SHARED float updated_snr(float snr, float measured, int periods, Channel& channel) {
  Learning& learning = channel.learning;
  const float most_steps =
      periods == 1 ? kStrengthPeriods : greaterf(kStrengthPeriods / periods, kStrengthSteps);
  learning.strength_steps = lesserf(learning.strength_steps + 1, most_steps);
  if (channel.updates < kSettlePeriods) {
    const float mean = snr + (measured - snr) / learning.strength_steps;
    return greaterf(channel.updates ? mean : measured, kLeastFirstSnr * periods);
  }
  const float sigmas = (measured - snr) / sqrtf(2 * snr + 1);
  learning.surprise +=
      (clampf(sigmas, -kLargestSurprise, kLargestSurprise) - learning.surprise) / kSurpriseSteps;
  // A satellite that a jammer has buried keeps its last known strength.
  float trust = snr * snr / (snr * snr + kHalfTrustSnrSquared);
  if (fabsf(learning.surprise) > kSurpriseOfJump) {
    learning.strength_steps = kStepsAfterJump;
    // What the lock tests have seen of the old signal says nothing of the new.
    channel.tests.steps = lesserf(channel.tests.steps, 2 * kStepsAfterJump);
    if (measured > snr) trust = 1;
  }
  const float error = lesserf(measured - snr, kLargestPowerRise * (snr + 1));
  return snr + trust / learning.strength_steps * error;
}

// Adds one period's prompts to the sums that learn_steering() takes. `solved` is R^-1 times the
// steering vector, and `snr` their inner product.
WIDELANE_SHARED void gather_residuals(int n, const Complex64* prompts, const Complex64* inverse,
                                      const Complex64* solved, float snr, Channel& channel) {
  Learning& learning = channel.learning;
  const Complex64 symbol = array::dot(solved, prompts, n) * (1 / snr);
  learning.symbols = learning.symbols + symbol;
  Complex64 residual[kMaxElements], whitened[kMaxElements];
  for (int i = 0; i < n; ++i) residual[i] = prompts[i] - channel.steering[i] * symbol;
  // Scaling by R^-1 all but stops learning along a jammer, whose cross-correlation would otherwise
  // pass for signal. Row by row, it ignores the elements' gains.
  array::multiply(inverse, residual, n, whitened);
  for (int i = 0; i < n; ++i) {
    const float own = inverse[i * n + i].re;  // zero for an element that is left out
    learning.residuals[i] =
        learning.residuals[i] + (own > 0 ? whitened[i] * (1 / own) : residual[i]);
  }
}

// When the array turns, the vector lags, and each step points the way of those before it. Their
// agreement measures the power that is missed, as a running mean over this many steps.
constexpr float kLagSteps = 16;
// It may miss 0.1 dB, and beyond that what noise can feign: this over the SNR, for each element.
constexpr float kHarmlessLag = 0.02, kLagOfNoise = 0.06;
constexpr float kForgetWhenLagging = 7.0 / 8;

// Refines channel.steering at the end of an integration. `period_snr` is as for gather_residuals().
WIDELANE_SHARED void learn_steering(const Setup& setup, int n, int periods, float period_s,
                                    float period_snr, const Complex64* inverse, Channel& channel) {
  Learning& learning = channel.learning;
  Complex64* a = channel.steering;
  const float per_period = periods == 1 ? 1 : 1.0f / periods;
  const Complex64 symbol = learning.symbols * per_period;
  const float snr = period_snr * periods, measured = power(symbol) * snr - 1;
  const float new_snr = updated_snr(snr, measured, periods, channel);
  const float rescale = sqrtf(new_snr / snr);

  // The direction, by Oja's rule.
  channel.steering_periods =
      lesserf(channel.steering_periods + periods, setup.steering_time_s / period_s);
  // A new vector's length is arbitrary, so its first step sets that alone.
  const float known_snr = channel.updates ? snr : 0, trust = lesserf(known_snr, 1);
  const float rate = trust * periods / greaterf(channel.steering_periods, n * periods);
  const Complex64 factor =
      conj(symbol) * (per_period * known_snr / greaterf(new_snr + 1, measured + 1));
  float agreement = 0;
  for (int i = 0; i < n; ++i) {
    const Complex64 step = learning.residuals[i] * factor;
    Complex64& mean_step = learning.mean_step[i];
    agreement += (conj(mean_step) * step).re * inverse[i * n + i].re;
    mean_step = mean_step + (step - mean_step) * (1 / kLagSteps);
    a[i] = (a[i] + step * rate) * rescale;
  }
  learning.lag += (clampf(agreement / period_snr, -1, 1) - learning.lag) * (1 / kLagSteps);
  const bool is_lagging = (learning.lag - kHarmlessLag) * snr > kLagOfNoise * n;
  if (is_lagging) channel.steering_periods *= kForgetWhenLagging;

  // Turn slowly until the first element is real, so the carrier phase is that element's. This does
  // not speed up while the array turns, as it would then show in the Doppler.
  const float calm_periods =
      lesserf(channel.updates + kSettlePeriods, setup.steering_time_s / period_s);
  const float turn =
      -lesserf(rate, periods / calm_periods) * a[0].im * sqrtf(n / array::dot(a, a, n).re);
  for (int i = 0; i < n; ++i) a[i] = a[i] * Complex64{1 - turn * turn / 2, turn};
}

}  // namespace widelane::gnss
