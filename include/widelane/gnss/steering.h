// Learns each satellite's steering vector from its prompts. The vector's length is the satellite's
// strength. Both are averaged for long while they keep still, and briefly while they change.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// The strength is a running mean over this many periods, or this many steps if that is longer.
constexpr double kStrengthPeriods = 200, kStrengthSteps = 50;
// For its first periods a channel assumes at least 27 dB-Hz, about the least that a search finds.
constexpr int kSettlePeriods = 32;
constexpr double kLeastFirstSnr = 0.5;
// The square of a step's SNR at which it is learned from at half the usual rate.
constexpr double kHalfTrustSnrSquared = 0.1;
// A step counts as at most this many times its expected power, so that a pulse does no harm.
constexpr double kLargestPowerRise = 10;
// The strength has jumped if its errors, each limited to three deviations, have this mean over
// eight steps. That is five deviations of the mean. It then starts again from a few steps' worth.
constexpr double kLargestSurprise = 3, kSurpriseSteps = 8, kSurpriseOfJump = 1.3;
constexpr double kStepsAfterJump = 4;

// A step's SNR after one more step, given the SNR so far and that step's own.
WIDELANE_SHARED double updated_snr(double snr, double measured, int periods, Channel& channel) {
  Learning& learning = channel.learning;
  const double most_steps =
      periods == 1 ? kStrengthPeriods : greater(kStrengthPeriods / periods, kStrengthSteps);
  learning.strength_steps = lesser(learning.strength_steps + 1, most_steps);
  if (channel.updates < kSettlePeriods) {
    const double mean = snr + (measured - snr) / learning.strength_steps;
    return greater(channel.updates ? mean : measured, kLeastFirstSnr * periods);
  }
  const double sigmas = (measured - snr) / sqrtf(float(2 * snr + 1));
  learning.surprise +=
      (clamp(sigmas, -kLargestSurprise, kLargestSurprise) - learning.surprise) / kSurpriseSteps;
  // A satellite that a jammer has buried keeps its last known strength.
  double trust = snr * snr / (snr * snr + kHalfTrustSnrSquared);
  if (fabs(learning.surprise) > kSurpriseOfJump) {
    learning.strength_steps = kStepsAfterJump;
    // What the lock tests have seen of the old signal says nothing of the new.
    channel.tests.steps = lesser(channel.tests.steps, 2 * kStepsAfterJump);
    if (measured > snr) trust = 1;
  }
  const double error = lesser(measured - snr, kLargestPowerRise * (snr + 1));
  return snr + trust / learning.strength_steps * error;
}

// Adds one period's prompts to the sums that learn_steering() takes. `solved` is R^-1 times the
// steering vector, and `snr` their inner product.
WIDELANE_SHARED void gather_residuals(int n, const Complex128* prompts, const Complex128* inverse,
                                      const Complex128* solved, double snr, Channel& channel) {
  Learning& learning = channel.learning;
  const Complex128 symbol = array::dot(solved, prompts, n) * (1 / snr);
  learning.symbols = learning.symbols + symbol;
  Complex128 residual[kMaxElements], whitened[kMaxElements];
  for (int i = 0; i < n; ++i) residual[i] = prompts[i] - channel.steering[i] * symbol;
  // Scaling by R^-1 all but stops learning along a jammer, whose cross-correlation would otherwise
  // pass for signal. Row by row, it ignores the elements' gains.
  array::multiply(inverse, residual, n, whitened);
  for (int i = 0; i < n; ++i) {
    const double own = inverse[i * n + i].re;  // zero for an element that is left out
    learning.residuals[i] =
        learning.residuals[i] + (own > 0 ? whitened[i] * (1 / own) : residual[i]);
  }
}

// When the array turns, the vector lags, and each step points the way of those before it. Their
// agreement measures the power that is missed, as a running mean over this many steps.
constexpr double kLagSteps = 16;
// It may miss 0.1 dB, and beyond that what noise can feign: this over the SNR, for each element.
constexpr double kHarmlessLag = 0.02, kLagOfNoise = 0.06;
constexpr double kForgetWhenLagging = 7.0 / 8;

// Refines channel.steering at the end of an integration. `period_snr` is as for gather_residuals().
WIDELANE_SHARED void learn_steering(const Setup& setup, int n, int periods, double period_s,
                                    double period_snr, const Complex128* inverse,
                                    Channel& channel) {
  Learning& learning = channel.learning;
  Complex128* a = channel.steering;
  const double per_period = periods == 1 ? 1 : 1.0 / periods;
  const Complex128 symbol = learning.symbols * per_period;
  const double snr = period_snr * periods, measured = power(symbol) * snr - 1;
  const double new_snr = updated_snr(snr, measured, periods, channel);
  const double rescale = sqrt(new_snr / snr);

  // The direction, by Oja's rule.
  channel.steering_periods =
      lesser(channel.steering_periods + periods, setup.steering_time_s / period_s);
  const double trust = lesser(snr, 1);
  const double rate = trust * periods / greater(channel.steering_periods, n * periods);
  const Complex128 factor = conj(symbol) * (per_period * snr / greater(new_snr + 1, measured + 1));
  double agreement = 0;
  for (int i = 0; i < n; ++i) {
    const Complex128 step = learning.residuals[i] * factor;
    Complex128& mean_step = learning.mean_step[i];
    agreement += (conj(mean_step) * step).re * inverse[i * n + i].re;
    mean_step = mean_step + (step - mean_step) * (1 / kLagSteps);
    a[i] = (a[i] + step * rate) * rescale;
  }
  learning.lag += (clamp(agreement / period_snr, -1, 1) - learning.lag) * (1 / kLagSteps);
  const bool is_lagging = (learning.lag - kHarmlessLag) * snr > kLagOfNoise * n;
  if (is_lagging) channel.steering_periods *= kForgetWhenLagging;

  // Turn slowly until the first element is real, so the carrier phase is that element's. This does
  // not speed up while the array turns, as it would then show in the Doppler.
  const double calm_periods =
      lesser(channel.updates + kSettlePeriods, setup.steering_time_s / period_s);
  const double turn =
      -lesser(rate, periods / calm_periods) * a[0].im * sqrt(n / array::dot(a, a, n).re);
  for (int i = 0; i < n; ++i) a[i] = a[i] * Complex128{1 - turn * turn / 2, turn};
}

}  // namespace widelane::gnss
