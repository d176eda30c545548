// Counter-based random bits, so that both back ends draw the same noise.
#pragma once

#include "widelane/portable.h"

namespace widelane::dsp {

// Two odd multipliers between xor-shifts of 16, 15 and 16 give a well-mixed 32-bit bijection.
// These are the constants of the published integer hash "lowbias32".
constexpr unsigned kMixFirst = 0x7feb352du, kMixSecond = 0x846ca68bu;

WIDELANE_SHARED unsigned mix_bits(unsigned x) {
  x = (x ^ x >> 16) * kMixFirst;
  x = (x ^ x >> 15) * kMixSecond;
  return x ^ x >> 16;
}

}  // namespace widelane::dsp
