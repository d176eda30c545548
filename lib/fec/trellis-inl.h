// The forward pass of the Viterbi decoder, with a window in each lane. Included once for each
// target.
//
// A state's lowest bit is its oldest input. A branch's label is the outputs that it sends, and a
// metric is the cost of a state's surviving path, times 16.
//
// Decisions are recorded a round of four steps at a time. A round starts by writing each state's
// four oldest bits, its tag, into the spare bits below its metric. Every Min() carries the
// survivor's tag along, so at the round's end a state's tag holds the four bits that its path has
// shifted out. Decisions thus cost nothing until they are packed.
#if defined(WIDELANE_FEC_TRELLIS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_FEC_TRELLIS_INL_H_
#undef WIDELANE_FEC_TRELLIS_INL_H_
#else
#define WIDELANE_FEC_TRELLIS_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "widelane/fec/viterbi.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::fec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kMaxStates = 1 << (kMaxConstraint - 1);
constexpr int kRoundSteps = 4;                 // and so the bits of a tag
constexpr int kMetricUnit = 1 << kRoundSteps;  // a cost of one, which lies above the tag
constexpr int kTagMask = kMetricUnit - 1;

// The tags of four metrics as one 16-bit word, with the first's lowest.
//
// A round's words are stored so that the tag of state s is nibble (s >> 2) & 3 of word
// (s >> 4) * 4 + (s & 3).
template <class D, class V = hn::Vec<D>>
HWY_INLINE V pack_decisions(D d, V first, V second, V third, V fourth) {
  // The lowest `bits` of `low`, and the other bits of `high`.
  const auto merge = [d](int bits, V low, V high) HWY_ATTR {
    const V mask = hn::Set(d, hn::TFromD<D>((1 << bits) - 1));
    return hn::Xor(high, hn::And(hn::Xor(high, low), mask));
  };
  const V low_byte = merge(4, first, hn::ShiftLeft<4>(second));
  const V high_byte = merge(4, third, hn::ShiftLeft<4>(fourth));
  return merge(8, low_byte, hn::ShiftLeft<8>(high_byte));
}

// The metric with the tag of that state in place of the one that it had.
template <class D>
HWY_INLINE hn::Vec<D> tagged(D d, hn::Vec<D> metric, int state) {
  return hn::OrAnd(hn::Set(d, hn::TFromD<D>(state & kTagMask)), metric, hn::Set(d, ~kTagMask));
}

// The trellis of any code, with 32-bit metrics, which no window can overflow. A state must have at
// least a tag's bits, so a shorter code's register is lengthened by stages that no polynomial taps.
class AnyTrellis {
 public:
  using D = hn::ScalableTag<int32_t>;
  using V = hn::Vec<D>;

  explicit AnyTrellis(const Code& code)
      : memory(std::max(code.constraint - 1, kRoundSteps)), code_(code) {
    for (int contents = 0; contents < 2 << memory; ++contents) {
      labels_[contents] = uint8_t(code.label(contents >> (memory + 1 - code.constraint)));
    }
    const int all_outputs = (1 << code.outputs()) - 1;
    const int tap_oldest = labels_[1], tap_newest = labels_[1 << memory];
    is_symmetric_ = (tap_oldest & tap_newest) == all_outputs;
  }

  // Moves `metrics` on by `steps`, and stores each round's decisions. `soft` has a pointer to the
  // values of each lane's window.
  void run(const int8_t* const* soft, size_t steps, V* metrics, int32_t* decisions) const {
    const D d;
    const int states = 1 << memory, outputs = code_.outputs();
    V others[kMaxStates], costs[kRoundSteps][1 << kMaxOutputs];
    for (size_t step = 0; step < steps; step += kRoundSteps) {
      // A round's soft values fill as many 32-bit words as the code has outputs.
      HWY_ALIGN int32_t words[kMaxOutputs][hn::MaxLanes(D())];
      for (int i = 0; i < outputs; ++i) {
        for (size_t lane = 0; lane < hn::Lanes(d); ++lane) {
          std::memcpy(&words[i][lane], soft[lane] + step * outputs + 4 * i, 4);
        }
      }
      for (int s = 0; s < states; s += kMetricUnit) {
        HWY_UNROLL(16)
        for (int i = 0; i < kMetricUnit; ++i) metrics[s + i] = tagged(d, metrics[s + i], i);
      }
      for (int i = 0; i < kRoundSteps; ++i) weigh(words, i * outputs, costs[i]);
      for (int i = 0; i < kRoundSteps; i += 2) {
        advance(costs[i], metrics, others);
        advance(costs[i + 1], others, metrics);
      }
      for (int word = 0; word < states / 4; ++word, decisions += hn::Lanes(d)) {
        const V* m = metrics + word / 4 * 16 + word % 4;
        hn::Store(pack_decisions(d, m[0], m[4], m[8], m[12]), d, decisions);
      }
    }
  }

  const int memory;  // the bits of a state

 private:
  // Each label's cost, from the soft values at byte `first` on. Opposite labels cost the opposite.
  HWY_INLINE void weigh(const int32_t (*words)[hn::MaxLanes(D())], int first, V* costs) const {
    const D d;
    costs[0] = hn::Zero(d);
    for (int i = 0, byte = first; i < code_.outputs(); ++i, ++byte) {
      // The byte goes to the top of its word and down again, which extends its sign.
      const V top = hn::ShiftLeftSame(hn::Load(d, words[byte / 4]), 24 - byte % 4 * 8);
      const V value = hn::Max(hn::ShiftRight<24>(top), hn::Set(d, -kCertain));
      V cost = hn::ShiftLeft<kRoundSteps>(value);
      if ((code_.inverted >> i) & 1) cost = hn::Neg(cost);
      // Each label of the outputs so far becomes two: one that sends a 1 here, and one a 0.
      for (int label = 0; label < 1 << i; ++label) {
        costs[label + (1 << i)] = hn::Sub(costs[label], cost);
        costs[label] = hn::Add(costs[label], cost);
      }
    }
  }

  // One step of add, compare and select. States 2 s and 2 s + 1 lead to s and s + half.
  HWY_INLINE void advance(const V* costs, const V* HWY_RESTRICT from, V* HWY_RESTRICT to) const {
    const size_t half = size_t(1) << (memory - 1);
    if (is_symmetric_) {
      HWY_UNROLL(8)
      for (size_t s = 0; s < half; ++s) {
        const V zero = from[2 * s], one = from[2 * s + 1], cost = costs[labels_[2 * s]];
        to[s] = hn::Min(hn::Add(zero, cost), hn::Sub(one, cost));
        to[s + half] = hn::Min(hn::Sub(zero, cost), hn::Add(one, cost));
      }
      return;
    }
    for (size_t s = 0; s < 2 * half; ++s) {
      const V* pair = from + (2 * s & (2 * half - 1));
      to[s] = hn::Min(hn::Add(pair[0], costs[labels_[2 * s]]),
                      hn::Add(pair[1], costs[labels_[2 * s + 1]]));
    }
  }

  const Code& code_;
  uint8_t labels_[2 * kMaxStates];
  // Every polynomial taps the oldest and the newest bit, so a butterfly's branches share one cost.
  bool is_symmetric_;
};

// The trellis of a K = 7 code whose polynomials all tap the oldest and the newest bit, with 16-bit
// metrics and so twice the lanes. kOutputs is 3, as for LTE's, or 2 for the code of DVB, 802.11 and
// CCSDS alone, whose labels are then known to the compiler.
//
// For that code each round brings the metric of state 0 back to zero. The others then differ from
// it by at most 8 soft values, and move by at most 8 more in the round: 16 x kCertain x kMetricUnit
// just fits. With three outputs it is the least metric that is brought to the least value, and no
// cost is negative. The others lie at most 18 soft values above it, and rise by at most 12.
template <int kOutputs>
class NarrowTrellis {
 public:
  using D = hn::ScalableTag<int16_t>;
  using V = hn::Vec<D>;
  static constexpr int memory = 6;
  static constexpr unsigned kFirst = 0171, kSecond = 0133;

  static bool suits(const Code& code) {
    if (code.constraint != memory + 1 || code.outputs() != kOutputs) return false;
    if (kOutputs > 2) return (code.label(1) & code.label(1 << memory)) == kAllOutputs;
    const auto [smaller, larger] = std::minmax(code.polynomials[0], code.polynomials[1]);
    return larger == kFirst && smaller == kSecond;
  }

  explicit NarrowTrellis(const Code& code)
      : swapped_(kOutputs == 2 && code.polynomials[0] != kFirst), inverted_(code.inverted) {
    for (int contents = 0; contents < 1 << memory; ++contents) {
      cost_offsets_[contents] = code.label(contents) * sizeof(V);
    }
  }

  // As AnyTrellis::run(). A pass of the loop takes whole blocks of 16 bytes from each lane.
  void run(const int8_t* const* soft, size_t steps, V* metrics, int16_t* decisions) const {
    constexpr size_t kPassSteps = kOutputs == 2 ? 8 : 16, kPassBytes = kPassSteps * kOutputs;
    constexpr size_t kRoundWords = (1 << memory) / 4, kRoundPairs = kRoundSteps * kOutputs / 2;
    constexpr size_t kCacheLine = 64;
    const size_t lanes = hn::Lanes(D());
    V others[1 << memory], pairs[kPassBytes / 2];
    for (size_t step = 0; step < steps; step += kPassSteps) {
      // The next batch of windows usually follows the last lane's. Windows are too short for the
      // hardware to foresee, so each pass prefetches its share of them.
      const uintptr_t share = uintptr_t(soft[lanes - 1]) + kOutputs * (steps + step * lanes);
      for (size_t line = 0; line < lanes * kPassBytes; line += kCacheLine) {
        hwy::Prefetch(reinterpret_cast<const int8_t*>(share + line));
      }
      for (size_t byte = 0; byte < kPassBytes; byte += 16) {
        transpose(soft, kOutputs * step + byte, pairs + byte / 2);
      }
      for (const V* own = pairs; own < std::end(pairs); own += 2 * kRoundPairs) {
        round(own, metrics, others, decisions);
        round(own + kRoundPairs, others, metrics, decisions + kRoundWords * lanes);
        decisions += 2 * kRoundWords * lanes;
      }
    }
  }

 private:
  static constexpr unsigned kAllOutputs = (1 << kOutputs) - 1;
  using Costs = V[kRoundSteps][1 << kOutputs];  // of each label

  // Each 128-bit block b of the result is the 16 bytes at `offset` in row 8 b.
  template <class Part>
  static HWY_INLINE hn::Vec<Part> load_blocks(Part d, const int8_t* const* rows, size_t offset) {
    if constexpr (hn::MaxLanes(Part()) == 8) {
      return hn::BitCast(d, hn::LoadU(hn::Full128<int8_t>(), rows[0] + offset));
    } else {
      const hn::Half<Part> half;
      return hn::Combine(d, load_blocks(half, rows + hn::MaxLanes(half), offset),
                         load_blocks(half, rows, offset));
    }
  }

  // Makes a vector for each of eight pairs of soft values, with that pair from every row.
  // Three passes of interleaving transpose the 8 x 8 matrix of pairs in each 128-bit block.
  static HWY_INLINE void transpose(const int8_t* const* rows, size_t offset, V* pairs) {
    const D d;
    for (int i = 0; i < 8; ++i) pairs[i] = load_blocks(d, rows + i, offset);
    for (int pass = 0; pass < 3; ++pass) {
      V mixed[8];
      for (int i = 0; i < 4; ++i) {
        mixed[2 * i] = hn::InterleaveLower(d, pairs[i], pairs[i + 4]);
        mixed[2 * i + 1] = hn::InterleaveUpper(d, pairs[i], pairs[i + 4]);
      }
      for (int i = 0; i < 8; ++i) pairs[i] = mixed[i];
    }
  }

  // What a round's first step adds to every metric.
  static HWY_INLINE V renormalising(const V* metrics) {
    const D d;
    if (kOutputs == 2) return hn::Neg(tagged(d, metrics[0], 0));
    V least = metrics[0];
    HWY_UNROLL(64)
    for (int s = 1; s < 1 << memory; ++s) least = hn::Min(least, metrics[s]);
    return hn::Sub(hn::Set(d, hwy::LimitsMin<int16_t>()), tagged(d, least, 0));
  }

  // Four steps. With two outputs, bit 0 of a label is that of kFirst and bit 1 that of kSecond.
  HWY_NOINLINE void round(const V* pairs, const V* HWY_RESTRICT from, V* HWY_RESTRICT to,
                          int16_t* HWY_RESTRICT decisions) const {
    const D d;
    Costs costs;
    HWY_UNROLL(4)
    for (int step = 0; step < kRoundSteps; ++step) {
      V ones[kOutputs];  // what it costs for each polynomial to give a 1 rather than a 0
      V* cost = costs[step];
      cost[0] = step ? hn::Zero(d) : renormalising(from);
      HWY_UNROLL(3)
      for (int bit = 0; bit < kOutputs; ++bit) {
        const int output = swapped_ ? 1 - bit : bit, byte = step * kOutputs + output;
        const V value = hn::ShiftRight<8>(hn::ShiftLeftSame(pairs[byte / 2], byte % 2 ? 0 : 8));
        const bool is_inverted = (inverted_ >> output) & 1;
        ones[bit] = hn::Mul(hn::Max(value, hn::Set(d, -kCertain)),
                            hn::Set(d, is_inverted ? kMetricUnit : -kMetricUnit));
        if (kOutputs > 2) cost[0] = hn::Sub(cost[0], hn::Min(ones[bit], hn::Zero(d)));
      }
      HWY_UNROLL(8)
      for (int label = 1; label < 1 << kOutputs; ++label) {
        cost[label] = hn::Add(cost[label & (label - 1)], ones[__builtin_ctz(label)]);
      }
    }
    group<0>(costs, from, to, decisions);
    group<1>(costs, from, to, decisions);
    group<2>(costs, from, to, decisions);
    group<3>(costs, from, to, decisions);
  }

  // The 16 states that share their two newest bits meet only each other during a round, so they
  // stay in registers. Step j puts the new input in bit j of the register's number.
  template <int kGroup>
  HWY_INLINE void group(const Costs& costs, const V* HWY_RESTRICT from, V* HWY_RESTRICT to,
                        int16_t* HWY_RESTRICT decisions) const {
    const D d;
    V m[16];
    HWY_UNROLL(16)
    for (int i = 0; i < 16; ++i) m[i] = tagged(d, from[16 * kGroup + i], i);
    butterflies<kGroup>(costs, m, std::make_integer_sequence<int, 8 * kRoundSteps>());
    HWY_UNROLL(16)
    for (int i = 0; i < 16; ++i) to[4 * i + kGroup] = m[i];
    HWY_UNROLL(4)
    for (int i = 0; i < 16; i += 4) {
      hn::Store(pack_decisions(d, m[i], m[i + 1], m[i + 2], m[i + 3]), d,
                decisions + (i + kGroup) * hn::Lanes(d));
    }
  }

  // The order of a group's 32 butterflies: steps 0 and 1 on each four neighbours, and then steps 2
  // and 3 on each four that lie four apart. That needs fewer registers than one step at a time.
  static constexpr int step_of(int index) { return index / 16 * 2 + index / 2 % 2; }
  static constexpr int pair_of(int index) {
    return index < 16 ? index / 4 * 2 + index % 2 : index / 4 % 4 + index % 2 * 4;
  }

  template <int kGroup, int... kIndex>
  HWY_INLINE void butterflies(const Costs& costs, V* m,
                              std::integer_sequence<int, kIndex...>) const {
    (butterfly<kGroup, step_of(kIndex), pair_of(kIndex)>(costs, m), ...);
  }

  // Add, compare and select for two states that lead to the same two states.
  template <int kGroup, int kStep, int kPair>
  HWY_INLINE void butterfly(const Costs& costs, V* m) const {
    // The pair's two registers differ in bit kStep, and the bits below that are this round's
    // inputs.
    constexpr int kNewInputs = kPair & ((1 << kStep) - 1);
    constexpr int kLow = (kPair - kNewInputs) * 2 + kNewInputs;
    // The encoder's register on the branch from kLow to kLow: its oldest and newest bits are 0.
    constexpr unsigned kContents = ((kNewInputs << memory) | (kGroup << 4) | kLow) >> kStep;
    constexpr int kLabel =
        __builtin_parity(kContents & kFirst) | __builtin_parity(kContents & kSecond) << 1;
    const size_t offset = kOutputs == 2 ? kLabel * sizeof(V) : cost_offsets_[kContents];
    const auto cost_at = [&](size_t bytes) HWY_ATTR {
      return *reinterpret_cast<const V*>(reinterpret_cast<const char*>(costs[kStep]) + bytes);
    };
    // All polynomials tap the oldest and the newest bit, so changing either inverts the label.
    const V same = cost_at(offset), opposite = cost_at(offset ^ kAllOutputs * sizeof(V));
    const V zero = m[kLow], one = m[kLow + (1 << kStep)];
    m[kLow] = hn::Min(hn::Add(zero, same), hn::Add(one, opposite));
    m[kLow + (1 << kStep)] = hn::Min(hn::Add(zero, opposite), hn::Add(one, same));
  }

  const bool swapped_;  // the code sends the output of kSecond first
  const unsigned inverted_;
  size_t cost_offsets_[1 << memory];  // in bytes, of the label of each content of the register
};

}  // namespace widelane::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
