// Keeps a BOC channel off the side peaks of its correlation, which lie half a chip to either side
// and have the other sign. Now and then two more correlators probe those two places. On the main
// peak they are alike. On a side peak, one of them is on the main peak.
#pragma once

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

constexpr float kSidePeakChips = 0.5;
constexpr int kPeriodsBetweenProbes = 15;  // once a channel is known to be on the main peak
// The probes' difference over the prompt is 0 on the main peak, and from 1.2 to 2 on a side peak.
constexpr float kSidePeakDifference = 0.7;
// A verdict takes this much SNR, which leaves a deviation of 0.1 in that ratio, and this many
// probes, so that no single pulse gives it.
constexpr float kSnrForVerdict = 100;
constexpr int kLeastProbes = 16;

WIDELANE_SHARED bool is_probing(const Setup& setup, const Channel& channel) {
  return setup.is_boc && (!channel.sides.is_centred || channel.place % kPeriodsBetweenProbes == 0);
}

// Places the probes as the two lags of a piece.
WIDELANE_SHARED Piece probe_piece(Piece piece) {
  piece.lag = 2 * kSidePeakChips * piece.samples_per_chip;
  piece.origin += piece.lag / 2;
  return piece;
}

// Weighs the probes of the period that is closing, whose prompt should have the SNR `snr`, and
// clears them. Returns how many chips earlier the code should be: 0, or a jump to the main peak.
WIDELANE_SHARED float weigh_probes(int n, Complex64 prompt, float snr, Channel& channel) {
  Complex64 difference{0, 0};
  for (int i = 0; i < n; ++i) {
    Complex64* probes = channel.probe_sums + i * kProbes;
    difference = difference + conj(channel.weights[i]) * (probes[0] - probes[1]);
    probes[0] = probes[1] = {0, 0};
  }
  SidePeaks& sides = channel.sides;
  if (channel.interrupted || channel.locked == kUnlocked) {
    sides = {};
    return 0;
  }
  sides.difference += (difference * conj(prompt)).re;
  sides.snr += snr;
  // The product of two noises adds to the variance, by one over the SNR of a period.
  sides.information += snr * snr / (snr + 1);
  if (++sides.probes < kLeastProbes || sides.information < kSnrForVerdict) return 0;

  const float ratio = sides.difference / sides.snr;
  sides = {};
  sides.is_centred = fabsf(ratio) < kSidePeakDifference;
  if (sides.is_centred) return 0;
  return ratio < 0 ? kSidePeakChips : -kSidePeakChips;
}

WIDELANE_SHARED void jump_to_main_peak(float earlier_chips, Channel& channel) {
  channel.start -= earlier_chips * channel.samples_per_chip;
  channel.carrier_cycles += 0.5f;
  channel.learning.strength_steps = 1;  // the signal is now two to four times as strong
  channel.search = {};
}

}  // namespace widelane::gnss
