// The carrier loop: a third-order Costas loop whose bandwidth follows the signal's strength and the
// stress that it finds, and a frequency loop that steps in when the phase is not held.
#pragma once

#include "widelane/gnss/integration.h"

namespace widelane::gnss {

// The usual third-order filter, 2.4 w + 1.1 w^2 / s + w^3 / s^2, has a noise bandwidth of 0.7845 w.
constexpr float kPllBandwidthPerNatural = 0.7845;
constexpr float kPllPhaseGain = 2.4, kPllDopplerGain = 1.1;

// Noise gives the phase a variance of the bandwidth over the C/N0, in rad^2. This much is allowed
// in calm, 8 degrees RMS, and this much under stress, 13 degrees.
constexpr float kCalmPhaseVariance = 0.02, kStressedPhaseVariance = 0.05;
// The widest loop follows a step of 4 g, or an oscillator with an h0 of 2e-19, within 0.2 rad.
constexpr float kWidestPllHz = 100;
constexpr float kWidestPllPerStep = 0.15;  // bandwidth times duration; a wider loop would ring
// The SNR at which squaring, which takes the data off, loses half of it.
constexpr float kSquaringSnr = 0.5;
// In radians: about a quarter cycle, beyond which a Costas detector shows only noise.
constexpr float kLargestPhaseError = 1.5;

// Stress shows as an error whose mean, over some steps, passes both noise and a harmless size.
constexpr float kStressSteps = 8;
constexpr float kStressSigmas = 3, kHarmlessErrorRad = 0.07;
constexpr float kWideningPerStep = 1.2;
constexpr float kRelaxS = 1;  // the time constant with which the loop narrows again
// A new channel knows nothing of the motion, so it starts twice as wide as a calm one.
constexpr float kFirstWidening = 1;

// The bandwidth for this step. It is the setting, unless the signal is too weak or is stressed.
WIDELANE_SHARED float adapt_bandwidth(const Setup& setup, const Step& step, float error_rad,
                                      CarrierLoop& loop) {
  const float useful_snr = step.snr * step.snr / (step.snr + kSquaringSnr);
  const float steps_hz = 1 / step.duration_s;
  const float calm_hz = lesserf(setup.pll_bandwidth_hz, kCalmPhaseVariance * useful_snr * steps_hz);
  const float widest_hz = lesserf(
      kWidestPllHz, lesserf(kStressedPhaseVariance * useful_snr, kWidestPllPerStep) * steps_hz);

  loop.mean_error_rad += (error_rad - loop.mean_error_rad) * (1 / kStressSteps);
  // The mean's variance is that of one error, 1 / (2 SNR), over twice the steps.
  const float excess =
      loop.mean_error_rad * loop.mean_error_rad - kHarmlessErrorRad * kHarmlessErrorRad;
  const bool is_stressed = excess * 4 * kStressSteps * useful_snr > kStressSigmas * kStressSigmas;
  if (is_stressed && calm_hz * (1 + loop.widening) < widest_hz) {
    loop.widening = (1 + loop.widening) * kWideningPerStep - 1;
  } else {
    loop.widening *= 1 - step.duration_s * (1 / kRelaxS);
  }
  return lesserf(calm_hz * (1 + loop.widening), widest_hz);
}

// The noise in the loop's rate goes with the square of the bandwidth. A loop that narrows, as it
// does at once in a fade, could not take a wider one's noise out again, so that is done here.
WIDELANE_SHARED void set_bandwidth(float bandwidth_hz, CarrierLoop& loop) {
  if (bandwidth_hz < loop.bandwidth_hz) {
    const float ratio = bandwidth_hz / loop.bandwidth_hz;
    const float apart_hz_s = loop.rate_hz_s - loop.steady_rate_hz_s;
    loop.rate_hz_s = loop.steady_rate_hz_s + apart_hz_s * ratio * ratio;
  }
  loop.bandwidth_hz = bandwidth_hz;
}

// Corrects the carrier's phase, its Doppler and the Doppler's rate.
WIDELANE_SHARED void steer_phase(const Setup& setup, const Step& step, Channel& channel) {
  const Complex64 prompt = step.beam[kPrompt];
  CarrierLoop& loop = channel.carrier;
  if (channel.updates == 0) {
    channel.carrier_cycles += atan2f(prompt.im, prompt.re) / kRadiansPerCycle;
    loop.widening = kFirstWidening;
    return;
  }
  if (!(step.snr > 0)) return;
  // A Costas detector with a soft bit decision, which a pilot does not need.
  const float bit = follows_pilot(setup, channel) ? 1 : tanhf(2 * step.amplitude * prompt.re);
  const float error_rad =
      clampf(prompt.im * bit / step.amplitude, -kLargestPhaseError, kLargestPhaseError);
  set_bandwidth(adapt_bandwidth(setup, step, error_rad, loop), loop);
  const float natural = loop.bandwidth_hz * (1 / kPllBandwidthPerNatural);
  const float gain = natural * step.duration_s, error = error_rad * (1 / kRadiansPerCycle);
  loop.rate_hz_s += natural * natural * gain * error;
  channel.doppler_hz += kPllDopplerGain * natural * gain * error;
  // A new channel takes the mean of its errors so far, until the loop's own gain is higher.
  const float pull_in_gain = step.periods / float(channel.updates + 1);
  channel.carrier_cycles += greaterf(kPllPhaseGain * gain, pull_in_gain) * error;
}

constexpr float kSteadyRateS = 0.5;  // the time over which the Doppler's rate is averaged
constexpr float kTrustRateS = 2;     // and for which that is trusted without phase lock
constexpr float kCoastSteps = 50;    // in which the loop's own rate then gives way to it

// Without phase lock the loop's rate is mostly noise, and would carry the Doppler away.
WIDELANE_SHARED void steady_rate(const Step& step, Channel& channel) {
  CarrierLoop& loop = channel.carrier;
  const float apart_hz_s = loop.rate_hz_s - loop.steady_rate_hz_s;
  if (channel.locked == kPhaseLock) {
    loop.steady_rate_hz_s += apart_hz_s * step.duration_s * (1 / kSteadyRateS);
  } else {
    loop.rate_hz_s -= apart_hz_s * (1 / kCoastSteps);
    loop.steady_rate_hz_s *= 1 - step.duration_s * (1 / kTrustRateS);
  }
}

// The frequency loop gathers pairs of prompts until they show an error, and then takes it out. It
// leaves the phase loop alone otherwise, as its noise would keep a weak signal from locking.
constexpr float kFllGainPerBandwidth = 4;  // a first-order loop's gain, one over its time constant
constexpr float kLongestGatherS = 1;
constexpr float kUnlockedTurnSigmas = 2.5;
constexpr float kChanceTurnSigmas = 2;  // a turn that has only just passed is mostly noise
constexpr float kLockedTurnSigmas = 5;  // a Costas loop also locks half its step rate away
// Noise alone gives the products a power of at most their weight, and this many times that once in
// a million.
constexpr float kLeastPairPower = 14;

// Sets a correction to the Doppler, if that is clearly off.
WIDELANE_SHARED void gather_frequency(const Setup& setup, const Step& step, const Pairs& pairs,
                                      Channel& channel) {
  CarrierLoop& loop = channel.carrier;
  add_pairs(pairs, loop.pairs);
  loop.gathered_s += step.duration_s;
  // One over the variance of the turn a period, by the Cramer-Rao bound with squaring loss.
  const float periods_squared = step.periods * step.periods;
  loop.information += periods_squared * step.snr * step.snr / (6 * (step.snr + kSquaringSnr));
  const bool is_overdue = loop.gathered_s >= kLongestGatherS;
  const bool may_step = loop.gathered_s * kFllGainPerBandwidth * setup.fll_bandwidth_hz >= 1;
  if (!may_step && !is_overdue) return;

  const Pairs& all = loop.pairs;
  const bool has_phase = channel.locked == kPhaseLock;
  const bool shows_signal = power(all.products) > kLeastPairPower * all.weight && all.weight > 0;
  bool starts_again = is_overdue;
  if (may_step && shows_signal) {
    const float turn_rad = atan2f(all.products.im, all.products.re) * all.weight / all.lag_periods;
    const float sigmas = has_phase ? kLockedTurnSigmas : kUnlockedTurnSigmas;
    const float squared_sigmas = turn_rad * turn_rad * loop.information;
    const bool is_off = squared_sigmas > sigmas * sigmas;
    if (is_off) {
      const float trust = 1 - kChanceTurnSigmas * kChanceTurnSigmas / squared_sigmas;
      loop.correction_hz = trust * turn_rad / kRadiansPerCycle * step.periods / step.duration_s;
    }
    // An alias turns by half a cycle a step, which this much information would have shown.
    const bool is_cleared = has_phase && loop.information > sigmas * sigmas * periods_squared;
    starts_again |= is_off || is_cleared;
  }
  if (starts_again) {
    loop.pairs = {};
    loop.information = loop.gathered_s = 0;
  }
}

}  // namespace widelane::gnss
