// The code loop. The carrier's Doppler carries the code along, so this only has to follow what the
// ionosphere and the radio's synthesiser add, and can be narrow.
#pragma once

#include "widelane/gnss/integration.h"

namespace widelane::gnss {

// It is of second order and critically damped. Its noise bandwidth is then 0.625 of its natural
// frequency, and its proportional gain, twice that frequency, is 3.2 times the bandwidth.
constexpr float kDllGainPerBandwidth = 3.2;
// Below this C/N0, 35 dB-Hz, the bandwidth falls with the signal's amplitude.
constexpr float kDllFullBandwidthHz = 3162;
// The square of a step's SNR at which the gain is halved, so that a buried signal coasts.
constexpr float kDllHalfGainSnrSquared = 0.25;
// A new channel's gain falls as that of a mean, in which acquisition counts as some periods. The
// factor makes acquisition's error die away even where a filter has rounded the correlation's peak.
constexpr float kDllPullInFactor = 2;
constexpr int kAcquisitionWorthPeriods = 20;

// Returns how many chips earlier the next period should end, beyond the code's drift.
WIDELANE_SHARED float steer_code(const Setup& setup, const Step& step, Channel& channel) {
  const float snr = step.snr;
  const float slope =
      ((step.beam[kEarly] - step.beam[kLate]) * conj(step.beam[kPrompt])).re / setup.peak_slope;
  const float error_chips = clampf(slope * snr / (2 * (snr * snr + kDllHalfGainSnrSquared)), -1, 1);
  float gain = kDllGainPerBandwidth * setup.dll_bandwidth_hz * step.duration_s;
  const float full_snr = kDllFullBandwidthHz * step.duration_s;
  if (snr < full_snr) gain *= sqrtf(snr / full_snr);
  channel.code_drift_chips += gain * gain / (4 * step.periods) * error_chips;
  const float pull_in_gain =
      kDllPullInFactor * step.periods / float(channel.updates + kAcquisitionWorthPeriods);
  return greaterf(gain, pull_in_gain) * error_chips;
}

}  // namespace widelane::gnss
