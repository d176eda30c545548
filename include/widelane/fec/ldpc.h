// Layered decoding of DVB's LDPC codes in 8 bits: the matrix, and the rule of a check.
//
// The bits form groups of 360, with the parity's last. The checks form layers of 360. An edge joins
// a layer to a group: its check s has the group's bit (s + shift) % 360. The one exception is that
// the first check of all lacks the very last bit.
//
// A bit's total is a log-likelihood ratio in steps of 1 / kStepsPerNat, and is negative for a one.
#pragma once

#include "widelane/portable.h"

namespace widelane::ldpc {

constexpr int kGroupBits = 360, kMostEdgesInALayer = 32;
constexpr int kStepsPerNat = 6;
// One check can overrule any input, so that a sure but wrong bit does little harm.
constexpr int kLargestInput = 40, kLargestMessage = 63;

// `is_repeat` if an earlier edge of the layer has the same group.
struct Edge {
  int group, shift, is_repeat;
};

// The edges of layer n are those from starts[n] to starts[n + 1].
struct Matrix {
  const Edge* edges;
  const int* starts;
  int layers, groups;
};

// ln(1 + exp(-x)) in steps, for x from 0 to 15 steps, as four bits each. Beyond, it is 0.
constexpr unsigned long long kCorrections = 0x0111111122233344;

WIDELANE_SHARED int correction(int steps) {
  return int(kCorrections >> 4 * (steps < 15 ? steps : 15)) & 15;
}

// How sure the sum of two bits is, given how sure each is.
WIDELANE_SHARED int sureness_of_sum(int a, int b) {
  const int low = a < b ? a : b, high = a < b ? b : a;
  return low + correction(high + low) - correction(high - low);
}

// The rule is A-min* (Jones and others, 2003). The least sure bit is told what all the others say,
// and every other bit what all of them say. Signs are kept apart.
struct Check {
  int least = 127, others = 127;

  WIDELANE_SHARED void add(int sureness) {
    others = sureness_of_sum(others, sureness > least ? sureness : least);
    least = sureness < least ? sureness : least;
  }
  WIDELANE_SHARED int for_the_rest() const { return sureness_of_sum(least, others); }
};

#ifndef __CUDACC__
// Decodes `frames` words of soft bits, in which a one is positive. Their parity comes in groups
// if `is_grouped`, and else in the order of the code word. `bytes` gets each word's information,
// and `passes` the iterations that it took, or -1 if `most_passes` did not satisfy all checks.
void decode(const Matrix& matrix, const signed char* soft, int frames, bool is_grouped,
            int most_passes, unsigned char* bytes, int* passes, int threads);
#endif

}  // namespace widelane::ldpc
