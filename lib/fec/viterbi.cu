// The decoder of widelane/fec/viterbi.h, with a window in each thread and its metrics in registers.
// It is compiled for one code: CONSTRAINT, OUTPUTS, INVERTED, and POLYNOMIALS at 16 bits each.
//
// A state's lowest bit is its oldest input, and a metric is the cost of its surviving path, times
// 256. The bits that the path shifts out during a round of eight steps collect in the spare byte
// below the metric, and that byte is the state's decision for the round.
#include "widelane/portable.h"

using widelane::Int64;

constexpr int kStates = 1 << (CONSTRAINT - 1);
constexpr int kRoundSteps = 8;
constexpr int kMetricUnit = 1 << kRoundSteps;  // a cost of one, which lies above the decision
constexpr int kDecisionMask = kMetricUnit - 1;
constexpr int kWords = kStates / 4;  // of a round's decisions
constexpr int kCertain = 127;        // -128 is read as -127, so that ones and zeros weigh the same
constexpr int kThreads = 64, kLanes = 32;
constexpr int kResidentBlocks = CONSTRAINT <= 7 ? 10 : 1;  // which leaves a thread 96 registers
constexpr int kAheadRounds = 4;  // of the way back, whose decisions are being fetched
// Codes of up to 64 states have their rounds unrolled. A step of a longer one is much code already.
constexpr int kUnrolledSteps = CONSTRAINT <= 7 ? kRoundSteps : 1;

// The soft values of a round.
struct alignas(8) Soft {
  signed char values[kRoundSteps * OUTPUTS];
};

// One output of the encoder for that content of its register, before inversion.
WIDELANE_SHARED int output_bit(unsigned contents, int output) {
  return __popc(contents & unsigned((POLYNOMIALS >> (16 * output)) & 0xFFFF)) & 1;
}

// All of them: bit i is output i.
WIDELANE_SHARED int label(unsigned contents) {
  int bits = 0;
#pragma unroll
  for (int i = 0; i < OUTPUTS; ++i) bits |= output_bit(contents, i) << i;
  return bits;
}

// One step of add, compare and select. A path that shifts out a 1 gains `decision_bit`.
WIDELANE_SHARED void advance(const signed char* soft, int decision_bit, int* metrics) {
  int costs[1 << OUTPUTS] = {}, next[kStates];
#pragma unroll
  for (int i = 0; i < OUTPUTS; ++i) {
    const int cost =
        max(int(soft[i]), -kCertain) * ((INVERTED >> i) & 1 ? kMetricUnit : -kMetricUnit);
#pragma unroll
    for (int l = 0; l < 1 << OUTPUTS; ++l) costs[l] += (l >> i) & 1 ? cost : 0;
  }
#pragma unroll
  for (int s = 0; s < kStates; ++s) {
    const int from = 2 * s % kStates;
    next[s] = min(metrics[from] + costs[label(2 * s)],
                  metrics[from + 1] + (costs[label(2 * s + 1)] + decision_bit));
  }
#pragma unroll
  for (int s = 0; s < kStates; ++s) metrics[s] = next[s];
}

// The bits that a round sends, in the order of its soft values from the lowest, by the two bytes of
// its path. The code is linear, so their entries combine by exclusive or.
struct Encoder {
  unsigned by_byte[2][256];

  __device__ void fill() {
    for (int entry = threadIdx.x; entry < 2 * 256; entry += kThreads) {
      const unsigned is_high = entry / 256, path = entry % 256 << 8 * is_high;
      unsigned bits = 0;
      for (int step = 0; step < kRoundSteps; ++step) {
        bits |= unsigned(label(path >> step) ^ (is_high ? 0 : INVERTED)) << step * OUTPUTS;
      }
      by_byte[is_high][entry % 256] = bits;
    }
  }

  __device__ unsigned sent(unsigned path) const {
    return by_byte[0][path & 255] ^ by_byte[1][path >> 8];
  }
};

// Counts the first `count` of a round's values that are not zero, and those that contradict `sent`.
// Four are taken at a time, by the top bits of their bytes.
__device__ __forceinline__ void compare(const Soft& soft, unsigned sent, int count,
                                        unsigned& compared, unsigned& wrong) {
  constexpr unsigned kTops = 0x80808080, kToTops = 0x10204080;  // that spreads four bits to them
  unsigned words[sizeof soft / 4];
  memcpy(words, &soft, sizeof soft);
#pragma unroll
  for (int i = 0; i < int(sizeof soft) / 4; ++i) {
    const unsigned values = words[i], ones = (sent >> 4 * i & 15) * kToTops;
    const unsigned counted = __funnelshift_lc(kTops, 0, 8 * max(count - 4 * i, 0));
    const unsigned is_not_zero = (((values & ~kTops) + ~kTops) | values) & counted;
    compared += __popc(is_not_zero);
    wrong += __popc(is_not_zero & ~(values ^ ones));
  }
}

// Decodes `count` windows, in rows of `windows`, each of which has `steps` that were really sent.
// `decisions` has kWords words for each round after the first overlap, for whole blocks of threads.
// `tally` gains the values compared and the wrong ones.
extern "C" __global__ void __launch_bounds__(kThreads, kResidentBlocks)
    decode(int count, int windows, int segment, int overlap, Int64 steps,
           const Soft* __restrict__ soft, unsigned* __restrict__ decisions, unsigned* bits,
           unsigned long long* tally) {
  const int window = blockIdx.x * kThreads + threadIdx.x;
  __shared__ Encoder encoder;
  encoder.fill();
  __syncthreads();
  if (window >= count) return;
  // Round 0 is the segment's first, so those of the first overlap are negative.
  const int lead = overlap / kRoundSteps, rounds = (segment + overlap) / kRoundSteps;
  soft += (Int64(window) * segment + Int64(window / windows) * 2 * overlap) / kRoundSteps + lead;
  decisions += Int64(blockIdx.x) * rounds * kWords * kThreads + threadIdx.x;

  int metrics[kStates] = {};
  Soft ahead = soft[-lead];  // loaded a round early, to hide the memory's latency
  for (int round = -lead; round < rounds; ++round) {
    const Soft now = ahead;
    ahead = soft[min(round + 1, rounds - 1)];
#pragma unroll kUnrolledSteps
    for (int step = 0; step < kRoundSteps; ++step)
      advance(now.values + step * OUTPUTS, 1 << step, metrics);
    if (round >= 0) {
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        // The low bytes of four metrics make one word.
        const int* m = metrics + 4 * word;
        decisions[(round * kWords + word) * kThreads] =
            __byte_perm(__byte_perm(m[0], m[1], 0x40), __byte_perm(m[2], m[3], 0x40), 0x5410);
      }
    }
#pragma unroll
    for (int s = 0; s < kStates; ++s) metrics[s] &= ~kDecisionMask;
  }

  // The spare byte now carries each state's number through the search for the least metric.
  int best = metrics[0];
#pragma unroll
  for (int s = 1; s < kStates; ++s) best = min(best, metrics[s] | s);

  // Trace back, and encode the bits again to count the channel's errors.
  const int sent = int(min(steps - Int64(window % windows) * segment, Int64(segment)));
  unsigned state = best & kDecisionMask, word = 0, compared = 0, wrong = 0;
  const int lane = threadIdx.x % kLanes;
  for (int round = rounds - 1; round >= 0; --round) {
    // Which word of a round is needed shows only after the round before, so the warp fetches all.
    for (int each = lane; round >= kAheadRounds && each < kWords; each += kLanes) {
      const unsigned* line = decisions + ((round - kAheadRounds) * kWords + each) * kThreads;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(line - lane));
    }
    const Soft now = ahead;
    ahead = soft[max(round - 1, 0)];
    const unsigned four = decisions[(round * kWords + state / 4) * kThreads];
    const unsigned decision = (four >> (state % 4 * 8)) & kDecisionMask;
    // The state before the round, and above it the round's inputs, with the oldest bit lowest.
    const unsigned path = (state << kRoundSteps) | decision;
    state = path % kStates;
    if (round >= segment / kRoundSteps) continue;
    const unsigned decoded_byte = __brev(path >> (CONSTRAINT - 1)) >> 24;  // high bit first
    word = (word << 8) | decoded_byte;
    if (round % 4 == 0) bits[Int64(window) * (segment / 32) + round / 4] = word;
    compare(now, encoder.sent(path), (sent - kRoundSteps * round) * OUTPUTS, compared, wrong);
  }
  atomicAdd(tally, (unsigned long long)compared);
  atomicAdd(tally + 1, (unsigned long long)wrong);
}
