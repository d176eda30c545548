#include "widelane/fec/viterbi.h"

#include <hwy/aligned_allocator.h>

#include <new>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/viterbi.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "fec/trellis-inl.h"
#include "kernel-inl.h"
#include "parallel.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::fec::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

constexpr size_t kWordSteps = 16;  // decoded bits are collected in words of this many

// Each lane's state with the least metric, and the lowest such state if there are several.
template <class D>
HWY_INLINE hn::Vec<D> best_state(D d, const hn::Vec<D>* metrics, int states) {
  auto least = tagged(d, metrics[0], 0), best = hn::Zero(d);
  for (int s = 1; s < states; ++s) {
    const auto metric = tagged(d, metrics[s], 0);
    best = hn::IfThenElse(hn::Lt(metric, least), hn::Set(d, hn::TFromD<D>(s)), best);
    least = hn::Min(least, metric);
  }
  return best;
}

// The state that each lane's survivor was in a round earlier. Each lane needs the tag of another
// state, so the state's bits select its word and then its nibble, in pack_decisions()'s order.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V step_back(D d, V state, int states, const hn::TFromD<D>* decisions) {
  using T = hn::TFromD<D>;
  const auto bit = [&](T value) HWY_ATTR { return hn::TestBit(state, hn::Set(d, value)); };
  V word = hn::Zero(d);
  for (int high = 0; high < states / 16; ++high) {
    const auto at = [&](int i)
                        HWY_ATTR { return hn::Load(d, decisions + (4 * high + i) * hn::Lanes(d)); };
    const V four = hn::IfThenElse(bit(2), hn::IfThenElse(bit(1), at(3), at(2)),
                                  hn::IfThenElse(bit(1), at(1), at(0)));
    word = hn::IfThenElse(hn::Eq(hn::ShiftRight<4>(state), hn::Set(d, T(high))), four, word);
  }
  word = hn::IfThenElse(bit(8), hn::ShiftRight<8>(word), word);
  word = hn::IfThenElse(bit(4), hn::ShiftRight<4>(word), word);
  const V tag = hn::And(word, hn::Set(d, kTagMask));
  return hn::OrAnd(tag, hn::ShiftLeft<kRoundSteps>(state), hn::Set(d, T(states - 1)));
}

// Swaps neighbouring bits, then pairs, then nibbles, in the low 16 bits of each lane.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V reverse_each_byte(D d, V v) {
  for (const auto& [shift, low] : {std::pair{1, 0x5555}, {2, 0x3333}, {4, 0x0F0F}}) {
    const V mask = hn::Set(d, hn::TFromD<D>(low));
    v = hn::OrAnd(hn::ShiftLeftSame(hn::And(v, mask), shift), hn::ShiftRightSame(v, shift), mask);
  }
  return v;
}

// Tallies soft values against the bits that the encoder would have sent for the decoded ones.
// `coded` is low bit first, with kMaskSlack bytes more, which LoadMaskBits may read.
constexpr size_t kMaskSlack = 8;
HWY_INLINE void compare(const int8_t* soft, const uint8_t* coded, size_t count, Tally& tally) {
  const hn::ScalableTag<int8_t> d;
  size_t erased = 0, wrong = 0, i = 0;
  for (; i < count; i += hn::Lanes(d)) {
    const auto values = load_some(d, soft + i, count - i);
    const auto zero = hn::Eq(values, hn::Zero(d));
    const auto differ = hn::Xor(hn::Gt(values, hn::Zero(d)), hn::LoadMaskBits(d, coded + i / 8));
    erased += hn::CountTrue(d, zero);
    wrong += hn::CountTrue(d, hn::AndNot(zero, differ));
  }
  tally.compared += i - erased;  // the zeros that fill the last vector count in both
  tally.wrong += wrong;
}

// Decodes windows a batch at a time, with one in each lane. Each thread has its own.
template <class Trellis>
class Batch {
 public:
  using D = typename Trellis::D;
  using T = hn::TFromD<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());

  Batch(const Code& code, const Windows& layout)
      : code_(code),
        layout_(layout),
        trellis_(code),
        steps_(layout.segment + 2 * layout.overlap),
        decisions_(hwy::AllocateAligned<T>(steps_ / kRoundSteps * round_size())),
        words_(steps_ / kWordSteps * kLanes),
        coded_(layout.segment / 8 * code.outputs() + kMaskSlack) {
    if (!decisions_) throw std::bad_alloc();
  }

  // The batch that starts with window `first`, counted through all rows.
  void decode(size_t first, const int8_t* soft, uint8_t* bits) {
    const size_t used = std::min(kLanes, layout_.rows * layout_.windows - first);
    const size_t outputs = code_.outputs(), segment = layout_.segment, overlap = layout_.overlap;
    const int8_t* starts[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t window = first + std::min(lane, used - 1);  // spare lanes repeat the last
      const size_t row = window / layout_.windows;
      starts[lane] = soft + (window * segment + row * 2 * overlap) * outputs;
    }
    hn::Vec<D> metrics[kMaxStates];
    for (int s = 0; s < 1 << trellis_.memory; ++s) metrics[s] = hn::Zero(D());
    trellis_.run(starts, steps_, metrics, decisions_.get());
    trace_back(best_state(D(), metrics, 1 << trellis_.memory));

    for (size_t lane = 0; lane < used; ++lane) {
      const T* words = words_.data() + overlap / kWordSteps * kLanes + lane;
      uint8_t* bytes = bits + (first + lane) * segment / 8;
      for (size_t i = 0; i < segment / kWordSteps; ++i) {
        const uint16_t word = uint16_t(words[i * kLanes]);
        std::memcpy(bytes + 2 * i, &word, 2);
      }
      const uint8_t previous_byte = uint8_t(*(words - kLanes) >> 8);  // the overlap's last
      code_.encode(bytes, segment / 8, previous_byte, coded_.data());
      const size_t first_step = std::min((first + lane) % layout_.windows * segment, layout_.steps);
      const size_t sent_steps = std::min(segment, layout_.steps - first_step);
      compare(starts[lane] + overlap * outputs, coded_.data(), sent_steps * outputs, tally);
    }
  }

  Tally tally;

 private:
  // A round's decisions take a word for every four states, in each lane.
  size_t round_size() const { return kLanes << (trellis_.memory - 2); }

  // Fills words_ from the window's end back. It goes one word into the first overlap, since
  // encoding the segment's bits again needs those before them.
  void trace_back(hn::Vec<D> state) {
    const D d;
    const T* decisions = decisions_.get() + steps_ / kRoundSteps * round_size();
    for (size_t word = steps_ / kWordSteps; word >= layout_.overlap / kWordSteps; --word) {
      auto bits = hn::Zero(d);
      for (size_t round = 0; round < kWordSteps / kRoundSteps; ++round) {
        const auto round_inputs = hn::ShiftRightSame(state, trellis_.memory - kRoundSteps);
        bits = hn::Or(hn::ShiftLeft<kRoundSteps>(bits), round_inputs);
        decisions -= round_size();
        state = step_back(d, state, 1 << trellis_.memory, decisions);
      }
      hn::StoreU(reverse_each_byte(d, bits), d, words_.data() + (word - 1) * kLanes);
    }
  }

  const Code& code_;
  const Windows& layout_;
  const Trellis trellis_;
  const size_t steps_;  // of a window
  hwy::AlignedFreeUniquePtr<T[]> decisions_;
  std::vector<T> words_;  // the decoded bits, as [word, lane]
  std::vector<uint8_t> coded_;
};

template <class Trellis>
Tally decode_with(const Code& code, const Windows& layout, const int8_t* soft, uint8_t* bits,
                  int threads) {
  constexpr size_t kLanes = Batch<Trellis>::kLanes;
  const int batches = int((layout.rows * layout.windows + kLanes - 1) / kLanes);
  std::vector<Batch<Trellis>> workers;
  for (int i = 0; i < std::min(threads, batches); ++i) workers.emplace_back(code, layout);
  parallel_for(batches, threads,
               [&](int batch, int thread) { workers[thread].decode(batch * kLanes, soft, bits); });
  Tally total;
  for (const auto& worker : workers) {
    total.compared += worker.tally.compared;
    total.wrong += worker.tally.wrong;
  }
  return total;
}

Tally decode_windows(const Code& code, const Windows& layout, const int8_t* soft, uint8_t* bits,
                     int threads) {
  if (NarrowTrellis<2>::suits(code))
    return decode_with<NarrowTrellis<2>>(code, layout, soft, bits, threads);
  if (NarrowTrellis<3>::suits(code))
    return decode_with<NarrowTrellis<3>>(code, layout, soft, bits, threads);
  return decode_with<AnyTrellis>(code, layout, soft, bits, threads);
}

}  // namespace widelane::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::fec {

HWY_EXPORT(decode_windows);

Tally decode(const Code& code, const Windows& layout, const int8_t* soft, uint8_t* bits,
             int threads) {
  return HWY_DYNAMIC_DISPATCH(decode_windows)(code, layout, soft, bits, threads);
}

}  // namespace widelane::fec
#endif
