// The carrier loop, the code loop and the lock test, each run once a code period on a beam whose
// noise has unit power. The C/N0 figures below are for periods of a millisecond.
#pragma once

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// The phase loop is of second order, with a damping of 0.707. Its noise bandwidth is then 0.53 of
// its natural frequency in rad/s, and its proportional gain is twice the damping.
constexpr double kPllBandwidthPerNatural = 0.53;
constexpr double kPllTwiceDamping = 1.414;
// The frequency loop is of first order, so its gain is four times its noise bandwidth.
constexpr double kFllGainPerBandwidth = 4;
// The SNR at which the phase loop has half its gain: 24 dB-Hz, just under where lock is lost.
constexpr double kPllHalfGainSnr = 0.25;
// In radians: about a quarter cycle, beyond which a Costas detector shows only noise.
constexpr double kLargestPhaseError = 1.5;

// Returns the correction to the carrier phase, in cycles, and corrects the Doppler.
WIDELANE_SHARED double steer_carrier(const Setup& setup, double period_s, Complex128 prompt,
                                     double amplitude, Channel& channel) {
  if (channel.updates == 0) return atan2f(prompt.im, prompt.re) / (2 * kPi);
  // A Costas detector with a soft bit decision, which a pilot does not need. Its gain fades with
  // the SNR, so a jammed channel coasts instead of wandering.
  const double snr = amplitude * amplitude;
  const double bit = has_pilot(setup) ? 1 : tanhf(float(2 * amplitude * prompt.re));
  const double error_rad = prompt.im * bit * amplitude / (snr + kPllHalfGainSnr);
  const double error = clamp(error_rad, -kLargestPhaseError, kLargestPhaseError) / (2 * kPi);
  const double natural = setup.pll_bandwidth_hz / kPllBandwidthPerNatural;
  channel.doppler_hz += natural * natural * period_s * error;

  // The frequency loop helps less as the phase locks, and not at all from a phase_lock of 1/2.
  const double assist = clamp(1 - 2 * channel.phase_lock, 0, 1);
  const double turn = (prompt * conj(channel.last_prompt)).im * snr / ((snr + 1) * (snr + 1));
  channel.doppler_hz +=
      assist * kFllGainPerBandwidth * setup.fll_bandwidth_hz * clamp(turn, -1, 1) / (2 * kPi);

  // A new channel takes the mean of its errors so far, until the loop's own gain is higher.
  const double pull_in_gain = 1 / double(channel.updates + 1);
  return greater(kPllTwiceDamping * natural * period_s, pull_in_gain) * error;
}

// The code loop is of second order and critically damped. Its noise bandwidth is then 0.625 of its
// natural frequency, and its proportional gain, twice that frequency, is 3.2 times the bandwidth.
constexpr double kDllGainPerBandwidth = 3.2;
// The square of the SNR at which it has half its gain: 27 dB-Hz.
constexpr double kDllHalfGainSnrSquared = 0.25;
// A new channel's gain falls as that of a mean, in which acquisition counts as some periods. The
// factor makes acquisition's error die away faster than it would in a plain mean.
constexpr double kDllPullInFactor = 1.5;
constexpr int kAcquisitionWorthPeriods = 16;

// Returns how many chips earlier the next period should end.
WIDELANE_SHARED double steer_code(const Setup& setup, double period_s, const Complex128* beam,
                                  double amplitude, Channel& channel) {
  const double snr = amplitude * amplitude;
  const double slope = ((beam[kEarly] - beam[kLate]) * conj(beam[kPrompt])).re;
  const double error_chips = clamp(slope * snr / (2 * (snr * snr + kDllHalfGainSnrSquared)), -1, 1);
  const double gain = kDllGainPerBandwidth * setup.dll_bandwidth_hz * period_s;
  channel.code_drift_chips += gain * gain / 4 * error_chips;
  const double pull_in_gain = kDllPullInFactor / double(channel.updates + kAcquisitionWorthPeriods);
  return greater(gain, pull_in_gain) * error_chips + channel.code_drift_chips;
}

// The lock test works on running means over this many periods.
constexpr double kLockPeriods = 100;
// phase_lock is the mean cosine of twice the prompt's phase. For noise alone it has a mean of zero
// and a deviation of 0.707 / sqrt(periods), and lock is declared 4.5 deviations above that. In
// lock it is 1 - (1 - exp(-SNR)) / SNR, so lock is gained from 29 dB-Hz and kept to 25 dB-Hz.
constexpr double kPhaseLockToGain = 3.2;  // over sqrt(periods)
constexpr double kPhaseLockToKeep = 0.15;
// Noise gives the scatter a mean of one, and passes this in one period of 200.
constexpr double kLargestScatter = 8;
// A Gold code's worst cross-correlation, -21 dB, has about ten times the power of its mean,
// -30 dB. A satellite must be twice as strong as that.
constexpr double kJammerMargin = 20;

WIDELANE_SHARED void test_lock(Complex128 prompt, double snr, Channel& channel) {
  const double count = lesser(double(channel.updates), kLockPeriods);
  if (count < 1) return;
  const double total = power(prompt) + 1e-30;  // never zero
  const double quadrature = 2 * prompt.im * prompt.im;
  const double kept = (prompt * conj(channel.last_prompt)).re;
  channel.phase_lock += (1 - quadrature / total - channel.phase_lock) / count;
  channel.continuity += (clamp(kept, -1, 1) - channel.continuity) / count;
  channel.scatter += (lesser(quadrature, kLargestScatter) - channel.scatter) / count;

  const double needed = channel.locked ? kPhaseLockToKeep : kPhaseLockToGain / sqrt(count);
  const bool in_phase = channel.phase_lock > needed;
  // A Costas loop also locks half the period rate away, where the prompt alternates in sign.
  const bool on_frequency = channel.continuity > 0;
  // A CDMA or CW jammer counts in the covariance but repeats every period, so the prompt scatters
  // less than the unit noise predicts. Once over half of the scatter is missing, the channel may be
  // locked to that jammer's cross-correlation.
  const double jammer_power = 1 - 2 * channel.scatter;
  const bool above_jammer = snr > kJammerMargin * jammer_power;
  channel.locked = in_phase && on_frequency && above_jammer;
}

// A chip-long sum straddles two chips, and on average keeps this much of a satellite's power.
constexpr double kPowerInChipSum = 2.0 / 3;
// The correction for that is limited to 10 dB, where the estimate would otherwise run away.
constexpr double kLeastNoiseShare = 0.1;

// `snr` is against a covariance that the satellite itself is part of.
WIDELANE_SHARED double cn0_dbhz(double snr, int code_chips, double period_s) {
  const double noise_share = greater(1 - snr * kPowerInChipSum / code_chips, kLeastNoiseShare);
  return 10 * log10f(float(greater(snr / (noise_share * period_s), 1)));
}

}  // namespace widelane::gnss
