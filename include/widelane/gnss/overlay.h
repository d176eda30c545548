// The secondary code of a pilot. That of a long code lasts too long for a search to place it, so
// the channel starts as a Costas loop, and finds the place from the signs of whole code periods.
#pragma once

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// So many signs are compared with every place in the code. With at most this many of them wrong,
// noise matches one of B1C's 1,800 places once in 30,000 tries.
constexpr int kOverlaySigns = 64, kMostWrongSigns = 10;
constexpr int kSignsBetweenTries = 8;

WIDELANE_SHARED int count_ones(Bits bits) {
#ifdef __CUDACC__
  return __popcll(bits);
#else
  return __builtin_popcountll(bits);
#endif
}

// The channel's signs are those of the code periods before the one that is now starting.
WIDELANE_SHARED void match_overlay(const Setup& setup, Channel& channel) {
  OverlaySearch& search = channel.search;
  const int chips = setup.pattern_periods / setup.slices;
  Bits window = 0;
  for (int read = 1, chip = 0; read < chips + kOverlaySigns; ++read) {
    window = window << 1 | overlay_bit(channel, chip);
    chip = chip + 1 == chips ? 0 : chip + 1;
    const int wrong = count_ones(window ^ search.signs);
    const bool is_inverted = wrong >= kOverlaySigns - kMostWrongSigns;
    if (read < kOverlaySigns || (wrong > kMostWrongSigns && !is_inverted)) continue;
    search.found = 1;
    search.is_inverted = is_inverted;
    search.later_periods =
        (chip * setup.slices - channel.place + setup.pattern_periods) % setup.pattern_periods;
    return;
  }
}

// Takes the prompt of the period that has just closed.
WIDELANE_SHARED void seek_overlay(const Setup& setup, Complex64 prompt, Channel& channel) {
  OverlaySearch& search = channel.search;
  search.sum += prompt.re;
  if (channel.place % setup.slices != 0) return;
  search.signs = search.signs << 1 | Bits(search.sum < 0);
  search.sum = 0;
  search.count = channel.locked == kPhaseLock ? search.count + 1 : 0;
  // Navigation takes a channel once this is found, so it must be known to be on the main peak.
  const bool may_try = search.count >= kOverlaySigns && channel.sides.is_centred && !search.found;
  if (may_try && search.count % kSignsBetweenTries == 0) match_overlay(setup, channel);
}

// Between two code periods: numbers the periods from a start of the code that has been found.
WIDELANE_SHARED void adopt_overlay(const Setup& setup, Channel& channel) {
  const OverlaySearch& search = channel.search;
  channel.period += search.later_periods;
  channel.first_period += search.later_periods;
  channel.place = (channel.place + search.later_periods) % setup.pattern_periods;
  if (search.is_inverted) channel.carrier_cycles += 0.5f;
  channel.seeks_overlay = 0;
  channel.edges.known = 0;  // a pilot has no symbols
  channel.search = {};
}

}  // namespace widelane::gnss
