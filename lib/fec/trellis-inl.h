// The forward pass of the Viterbi decoder, with a window in each lane. Included once for each
// target.
//
// A state's lowest bit is its oldest input. Metrics are costs times 16. A round of four steps
// starts by writing each state's four oldest bits below its metric, where every Min() carries the
// survivor's along: decisions cost nothing until the round ends and packs them.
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

constexpr int kRoundSteps = 4, kMaxStates = 1 << (kMaxConstraint - 1);

// The decisions of state s are nibble (s >> 2) & 3 of word (s >> 4) * 4 + (s & 3).
template <class D, class V = hn::Vec<D>>
HWY_INLINE V pack_decisions(D d, V a, V b, V c, V e) {
  const auto below = [d](int bits, V low, V high) HWY_ATTR {
    const V mask = hn::Set(d, hn::TFromD<D>((1 << bits) - 1));
    return hn::Xor(high, hn::And(hn::Xor(high, low), mask));
  };
  const V low = below(4, a, hn::ShiftLeft<4>(b)), high = below(4, c, hn::ShiftLeft<4>(e));
  return below(8, low, hn::ShiftLeft<8>(high));
}

template <class D>
HWY_INLINE hn::Vec<D> tagged(D d, hn::Vec<D> metric, int state) {
  return hn::OrAnd(hn::Set(d, hn::TFromD<D>(state & 15)), metric, hn::Set(d, -16));
}

// Any code, in 32 bits, which no window can overflow. Codes of under 16 states are lengthened.
class AnyTrellis {
 public:
  using D = hn::ScalableTag<int32_t>;
  using V = hn::Vec<D>;

  explicit AnyTrellis(const Code& code)
      : memory(std::max(code.constraint - 1, kRoundSteps)), code_(code) {
    for (int contents = 0; contents < 2 << memory; ++contents) {
      labels_[contents] = uint8_t(code.label(contents >> (memory + 1 - code.constraint)));
    }
    symmetric_ = (labels_[1] & labels_[1 << memory]) + 1 == 1 << code.outputs();
  }

  void run(const int8_t* const* soft, size_t steps, V* metrics, int32_t* decisions) const {
    const D d;
    const int states = 1 << memory, outputs = code_.outputs();
    V others[kMaxStates], costs[kRoundSteps][1 << kMaxOutputs];
    for (size_t step = 0; step < steps; step += kRoundSteps) {
      HWY_ALIGN int32_t words[kMaxOutputs][hn::MaxLanes(D())];
      for (int i = 0; i < outputs; ++i) {
        for (size_t lane = 0; lane < hn::Lanes(d); ++lane) {
          std::memcpy(&words[i][lane], soft[lane] + step * outputs + 4 * i, 4);
        }
      }
      for (int s = 0; s < states; s += 16) {
        HWY_UNROLL(16)
        for (int i = 0; i < 16; ++i) metrics[s + i] = tagged(d, metrics[s + i], i);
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

  const int memory;

 private:
  // Each label's cost, from the soft values at byte `first` on. Opposite labels cost the opposite.
  HWY_INLINE void weigh(const int32_t (*words)[hn::MaxLanes(D())], int first, V* costs) const {
    const D d;
    costs[0] = hn::Zero(d);
    for (int i = 0, byte = first; i < code_.outputs(); ++i, ++byte) {
      const V top = hn::ShiftLeftSame(hn::Load(d, words[byte / 4]), 24 - byte % 4 * 8);
      V cost = hn::ShiftLeft<4>(hn::Max(hn::ShiftRight<24>(top), hn::Set(d, -127)));
      if (code_.inverted >> i & 1) cost = hn::Neg(cost);
      for (int label = 0; label < 1 << i; ++label) {
        costs[label + (1 << i)] = hn::Sub(costs[label], cost);
        costs[label] = hn::Add(costs[label], cost);
      }
    }
  }

  HWY_INLINE void advance(const V* costs, const V* HWY_RESTRICT from, V* HWY_RESTRICT to) const {
    const size_t half = size_t(1) << (memory - 1);
    if (symmetric_) {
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
  bool symmetric_;  // every polynomial taps the oldest and the newest bit
};

// The K = 7 code of DVB, 802.11 and CCSDS, in 16 bits. Its metrics differ by at most 8 soft values
// and move by at most 8 in a round, and 16 x 127 x 16 just fits.
class StandardTrellis {
 public:
  using D = hn::ScalableTag<int16_t>;
  using V = hn::Vec<D>;
  static constexpr int memory = 6;
  static constexpr unsigned kFirst = 0171, kSecond = 0133;

  static bool suits(const Code& code) {
    const auto& p = code.polynomials;
    return code.constraint == 7 && p.size() == 2 && std::max(p[0], p[1]) == kFirst &&
           std::min(p[0], p[1]) == kSecond;
  }

  explicit StandardTrellis(const Code& code)
      : swapped_(code.polynomials[0] != kFirst), inverted_(code.inverted) {}

  void run(const int8_t* const* soft, size_t steps, V* metrics, int16_t* decisions) const {
    const D d;
    const size_t lanes = hn::Lanes(d);
    V others[64], pairs[8];
    for (size_t step = 0; step < steps; step += 8) {
      // The next windows usually follow the last, and are too short for the hardware to foresee.
      for (size_t line = 0; line < lanes * 16; line += 64) {
        hwy::Prefetch(reinterpret_cast<const int8_t*>(uintptr_t(soft[lanes - 1]) +
                                                      2 * (steps + step * lanes) + line));
      }
      transpose(soft, 2 * step, pairs);
      round(pairs, metrics, others, decisions);
      round(pairs + 4, others, metrics, decisions + 16 * lanes);
      decisions += 32 * lanes;
    }
  }

 private:
  // Block b of the result is 16 bytes of row 8 b.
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

  // Eight steps' pairs of soft values, from along the rows to across the lanes.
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

  HWY_NOINLINE void round(const V* pairs, const V* HWY_RESTRICT from, V* HWY_RESTRICT to,
                          int16_t* HWY_RESTRICT decisions) const {
    const D d;
    V costs[kRoundSteps][4];
    for (int step = 0; step < kRoundSteps; ++step) {
      V* cost = costs[step];
      const auto weigh = [&](int output) HWY_ATTR {
        const V value = hn::ShiftRight<8>(hn::ShiftLeftSame(pairs[step], output ? 0 : 8));
        return hn::Mul(hn::Max(value, hn::Set(d, -127)),
                       hn::Set(d, inverted_ >> output & 1 ? 16 : -16));
      };
      // The first step also brings state 0 back to zero. In the others label 0 costs nothing.
      cost[0] = step ? hn::Zero(d) : hn::Neg(tagged(d, from[0], 0));
      const V second = weigh(!swapped_);
      cost[1] = hn::Add(cost[0], weigh(swapped_));
      cost[2] = hn::Add(cost[0], second);
      cost[3] = hn::Add(cost[1], second);
    }
    group<0>(costs, from, to, decisions);
    group<1>(costs, from, to, decisions);
    group<2>(costs, from, to, decisions);
    group<3>(costs, from, to, decisions);
  }

  // The 16 states that share their two newest bits meet only each other during a round, so they
  // stay in registers. Step j puts the new input in bit j of the register's number.
  template <int kGroup>
  static HWY_INLINE void group(const V (*costs)[4], const V* HWY_RESTRICT from, V* HWY_RESTRICT to,
                               int16_t* HWY_RESTRICT decisions) {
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

  template <int kGroup, int... kIndex>
  static HWY_INLINE void butterflies(const V (*costs)[4], V* m,
                                     std::integer_sequence<int, kIndex...>) {
    // Steps 0 and 1 on each four neighbours, then steps 2 and 3, which needs fewer registers.
    (butterfly<kGroup, kIndex / 16 * 2 + kIndex / 2 % 2,
               (kIndex < 16 ? kIndex / 4 * 2 + kIndex % 2 : kIndex / 4 % 4 + kIndex % 2 * 4)>(costs,
                                                                                              m),
     ...);
  }

  template <int kGroup, int kStep, int kPair>
  static HWY_INLINE void butterfly(const V (*costs)[4], V* m) {
    constexpr int kNew = kPair & ((1 << kStep) - 1), kLow = (kPair - kNew) * 2 + kNew;
    constexpr unsigned kContents = (kNew << 6 | kGroup << 4 | kLow) >> kStep;
    constexpr int kLabel =
        __builtin_parity(kContents & kFirst) | __builtin_parity(kContents & kSecond) << 1;
    // Both polynomials tap the oldest and the newest bit, so changing either inverts the label.
    const V same = costs[kStep][kLabel], opposite = costs[kStep][kLabel ^ 3];
    const V zero = m[kLow], one = m[kLow + (1 << kStep)];
    m[kLow] = hn::Min(hn::Add(zero, same), hn::Add(one, opposite));
    m[kLow + (1 << kStep)] = hn::Min(hn::Add(zero, opposite), hn::Add(one, same));
  }

  const bool swapped_;
  const unsigned inverted_;
};

}  // namespace widelane::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
