// The decoder of widelane/fec/viterbi.h, with a window in each thread and its metrics in registers.
// It is compiled for one code: CONSTRAINT, OUTPUTS, INVERTED, and POLYNOMIALS at 16 bits each.
//
// A state's lowest bit is its oldest input. Metrics are costs times 256, and the bits that a
// survivor drops during a round of eight steps collect below them.
#include "widelane/portable.h"

using widelane::Int64;

constexpr int kStates = 1 << (CONSTRAINT - 1), kWords = kStates / 4;
constexpr int kThreads = 64;
constexpr int kUnrolledSteps = CONSTRAINT <= 7 ? 8 : 1;

// The soft values of a round.
struct alignas(8) Soft {
  signed char values[8 * OUTPUTS];
};

WIDELANE_SHARED int output_bit(unsigned contents, int output) {
  return __popc(contents & unsigned(POLYNOMIALS >> 16 * output & 0xFFFF)) & 1;
}

WIDELANE_SHARED int label(unsigned contents) {
  int bits = 0;
#pragma unroll
  for (int i = 0; i < OUTPUTS; ++i) bits |= output_bit(contents, i) << i;
  return bits;
}

WIDELANE_SHARED void advance(const signed char* soft, int tag, int* metrics) {
  int costs[1 << OUTPUTS] = {}, next[kStates];
#pragma unroll
  for (int i = 0; i < OUTPUTS; ++i) {
    const int cost = max(int(soft[i]), -127) * (INVERTED >> i & 1 ? 256 : -256);
#pragma unroll
    for (int l = 0; l < 1 << OUTPUTS; ++l) costs[l] += l >> i & 1 ? cost : 0;
  }
#pragma unroll
  for (int s = 0; s < kStates; ++s) {
    const int from = 2 * s % kStates;
    next[s] = min(metrics[from] + costs[label(2 * s)],
                  metrics[from + 1] + (costs[label(2 * s + 1)] + tag));
  }
#pragma unroll
  for (int s = 0; s < kStates; ++s) metrics[s] = next[s];
}

// `decisions` has kWords words for each round after the first overlap, for whole blocks of threads.
// `tally` gains the values compared and the wrong ones.
extern "C" __global__ void __launch_bounds__(kThreads)
    decode(int count, int windows, int segment, int overlap, Int64 steps,
           const Soft* __restrict__ soft, unsigned* __restrict__ decisions, unsigned* bits,
           unsigned long long* tally) {
  const int window = blockIdx.x * kThreads + threadIdx.x;
  if (window >= count) return;
  const int lead = overlap / 8, rounds = (segment + overlap) / 8;
  soft += (Int64(window) * segment + Int64(window / windows) * 2 * overlap) / 8 + lead;
  decisions += Int64(blockIdx.x) * rounds * kWords * kThreads + threadIdx.x;

  int metrics[kStates] = {};
  Soft ahead = soft[-lead];
  for (int round = -lead; round < rounds; ++round) {
    const Soft now = ahead;
    ahead = soft[min(round + 1, rounds - 1)];
#pragma unroll kUnrolledSteps
    for (int step = 0; step < 8; ++step) advance(now.values + step * OUTPUTS, 1 << step, metrics);
    if (round >= 0) {
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        const int* m = metrics + 4 * word;
        decisions[(round * kWords + word) * kThreads] =
            __byte_perm(__byte_perm(m[0], m[1], 0x40), __byte_perm(m[2], m[3], 0x40), 0x5410);
      }
    }
#pragma unroll
    for (int s = 0; s < kStates; ++s) metrics[s] &= ~255;
  }

  int best = metrics[0];
#pragma unroll
  for (int s = 1; s < kStates; ++s) best = min(best, metrics[s] | s);

  const int sent = int(min(steps - Int64(window % windows) * segment, Int64(segment)));
  unsigned state = best & 255, word = 0, compared = 0, wrong = 0;
  for (int round = rounds - 1; round >= 0; --round) {
    const unsigned four = decisions[(round * kWords + state / 4) * kThreads];
    const unsigned path = state << 8 | (four >> state % 4 * 8 & 255);  // oldest bit lowest
    state = path % kStates;
    if (round >= segment / 8) continue;
    word = word << 8 | __brev(path >> (CONSTRAINT - 1)) >> 24;
    if (round % 4 == 0) bits[Int64(window) * (segment / 32) + round / 4] = word;
    const Soft now = soft[round];
#pragma unroll
    for (int i = 0; i < 8 * OUTPUTS; ++i) {
      const int value = 8 * round + i / OUTPUTS < sent ? now.values[i] : 0;
      const int bit = output_bit(path >> i / OUTPUTS, i % OUTPUTS) ^ (INVERTED >> i % OUTPUTS & 1);
      compared += value != 0;
      wrong += (bit ? -value : value) > 0;
    }
  }
  atomicAdd(tally, (unsigned long long)compared);
  atomicAdd(tally + 1, (unsigned long long)wrong);
}
