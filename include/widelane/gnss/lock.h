// Whether a channel holds its signal, and how strong that is.
#pragma once

#include "widelane/gnss/integration.h"

namespace widelane::gnss {

// The tests of phase and presence work on running means over this many steps.
constexpr float kLockSteps = 50;
// `phase` is the mean cosine of twice the prompt's phase. For noise alone it has a mean of zero and
// a deviation of 0.707 / sqrt(steps), and lock is declared 4.5 deviations above that. In lock it is
// 1 - (1 - exp(-SNR)) / SNR, which is 0.57 for a 20 ms sum at 20 dB-Hz.
constexpr float kPhaseToGain = 3.2;  // over sqrt(steps)
constexpr float kPhaseToKeep = 0.35;
// `presence` is the mean of the pairs' real part, in deviations of noise. Each step's is limited,
// so that neither a pulse nor a strong signal's past counts for much.
constexpr float kLargestPresence = 3;
constexpr float kPresenceToGain = 4.5;  // over sqrt(steps)
constexpr float kPresenceToKeep = 0.35;
// The least SNR of a step. Over 20 ms these are 18 and 15 dB-Hz.
constexpr float kSnrToGain = 1.25, kSnrToKeep = 0.65;

// `scatter` is half the power of the difference between successive prompts. Noise gives it a mean
// of one, and passes the limit in one period of 150, as does a strong signal's change of bit.
constexpr float kScatterPeriods = 100;
constexpr float kLargestScatter = 5;
// A Gold code's worst cross-correlation, -21 dB, has about ten times the power of its mean,
// -30 dB. A satellite must be twice as strong as that.
constexpr float kJammerMargin = 20;

WIDELANE_SHARED void measure_scatter(Complex64 prompt, Channel& channel) {
  if (channel.updates > 0) {
    const Complex64 last = channel.last_prompt;
    const float scatter = lesserf(power(prompt - last) / 2, kLargestScatter);
    const float count = lesserf(float(channel.updates), kScatterPeriods);
    channel.tests.scatter += (scatter - channel.tests.scatter) / count;
  }
  channel.last_prompt = prompt;
}

// `sum_periods` is what the step was meant to have. The end of a symbol may have cut it short.
WIDELANE_SHARED void test_lock(const Step& step, int sum_periods, const Pairs& pairs,
                               Channel& channel) {
  if (!(pairs.weight > 0)) return;
  LockTests& tests = channel.tests;
  tests.steps = lesserf(tests.steps + 1, kLockSteps);
  const float share = 1 / tests.steps;
  const Complex64 prompt = step.beam[kPrompt];
  const float total = power(prompt) + 1e-30f;  // never zero
  tests.phase += (1 - 2 * prompt.im * prompt.im / total - tests.phase) * share;
  // At half the step rate from the carrier, where a Costas loop also locks, this is not positive.
  const float sigmas = pairs.products.re / sqrtf(pairs.weight / 2);
  tests.presence += (clampf(sigmas, -kLargestPresence, kLargestPresence) - tests.presence) * share;

  const float chance = sqrtf(share);  // a mean's deviation over that of one step
  const bool was_held = channel.locked != kUnlocked;
  const bool is_present = tests.presence > (was_held ? kPresenceToKeep : kPresenceToGain * chance);
  const bool is_strong_enough =
      step.snr * sum_periods > (was_held ? kSnrToKeep : kSnrToGain) * step.periods;
  // A CDMA or CW jammer counts in the covariance but repeats every period, so the prompt scatters
  // less than the unit noise predicts. Once over half of the scatter is missing, the channel may be
  // locked to that jammer's cross-correlation.
  const float jammer_power = 1 - 2 * tests.scatter;
  const bool is_above_jammer = step.snr > kJammerMargin * jammer_power * step.periods;
  const bool had_phase = channel.locked == kPhaseLock;
  const bool is_in_phase = tests.phase > (had_phase ? kPhaseToKeep : kPhaseToGain * chance);
  // Another satellite's cross-correlation can pass the other tests, so the first lock needs phase.
  const bool has_locked = channel.unlocked_periods + 1 < channel.period - channel.first_period;
  if (is_present && is_strong_enough && is_above_jammer && (is_in_phase || has_locked)) {
    channel.locked = is_in_phase ? kPhaseLock : kFrequencyLock;
  } else {
    channel.locked = kUnlocked;
  }
}

// A chip-long sum straddles two chips, and on average keeps this much of a satellite's power.
constexpr float kPowerInChipSum = 2.0 / 3;
// The correction for that is limited to 10 dB, where the estimate would otherwise run away.
constexpr float kLeastNoiseShare = 0.1;

// `snr` is a period's, against a covariance that the satellite itself is part of.
WIDELANE_SHARED float cn0_dbhz(float snr, int code_chips, float period_s) {
  const float noise_share = greaterf(1 - snr * kPowerInChipSum / code_chips, kLeastNoiseShare);
  return 10 * log10f(greaterf(snr / (noise_share * period_s), 1));
}

}  // namespace widelane::gnss
