// The layered schedule on the CPU. A vector holds neighbouring checks of one word, so a word's
// state stays in the core's own cache, and each word stops as soon as it is right.
#include "widelane/fec/ldpc.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/ldpc.cc"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "fec/ldpc_rule-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::ldpc::HWY_NAMESPACE {

constexpr int kRuns = (kGroupBits + kLanes - 1) / kLanes;  // vectors of checks in a layer
// A group's totals are followed by a copy of their start, so that any run can be loaded. A store
// that touches either is made twice, and the second may spill into the room on both sides.
constexpr int kLead = 32, kStride = 480;  // with 64 or more after the group

// Where a run of an edge has its totals, and where they are stored again: elsewhere if need be.
struct Place {
  int own, again;
};

// All places, by layer, run and edge.
struct Schedule {
  std::vector<Place> places;
  std::vector<char> has_overlap;  // for each layer: whether two edges of a run may share bits

  explicit Schedule(const Matrix& matrix) {
    for (int layer = 0; layer < matrix.layers; ++layer) {
      const Edge* first = matrix.edges + matrix.starts[layer];
      const Edge* stop = matrix.edges + matrix.starts[layer + 1];
      for (int run = 0; run < kRuns; ++run) {
        for (const Edge* edge = first; edge < stop; ++edge) {
          const int at = (run * kLanes + edge->shift) % kGroupBits;
          const int own = edge->group * kStride + kLead + at;
          int again = matrix.groups * kStride;  // which nothing reads
          if (at < kLanes) again = own + kGroupBits;
          if (at + kLanes > kGroupBits) again = own - kGroupBits;
          places.push_back({own, again});
        }
      }
      has_overlap.push_back(overlaps(first, stop));
    }
  }

  static bool overlaps(const Edge* first, const Edge* stop) {
    for (const Edge* one = first; one < stop; ++one) {
      for (const Edge* other = first; other < one; ++other) {
        const int apart = std::abs(one->shift - other->shift);
        if (one->group == other->group && std::min(apart, kGroupBits - apart) < kLanes) return true;
      }
    }
    return false;
  }
};

// Updates a layer whose checks have kEdges bits, or with 0 any number.
template <int kEdges, bool kOverlaps>
HWY_NOINLINE void update_layer(int edges, const Place* HWY_RESTRICT places, int8_t* totals,
                               int8_t* HWY_RESTRICT messages, Sureness table) {
  const Signed d;
  const Unsigned du;
  const int count = kEdges ? kEdges : edges;
  for (int run = 0; run < kRuns; ++run, places += count, messages += count * kLanes) {
    Totals heard[kEdges ? kEdges : kMostEdgesInALayer];  // from all but this check
    const auto hear = [&](int edge) HWY_ATTR {
      return hn::SaturatedSub(hn::LoadU(d, totals + places[edge].own),
                              hn::Load(d, messages + edge * kLanes));
    };
    heard[0] = hear(0), heard[1] = hear(1);
    Checks checks(table, sureness_of(heard[0]), sureness_of(heard[1]));
    Totals signs = hn::Xor(heard[0], heard[1]);
    HWY_UNROLL(16) for (int edge = 2; edge < count; ++edge) {
      heard[edge] = hear(edge);
      checks.add(sureness_of(heard[edge]));
      signs = hn::Xor(signs, heard[edge]);
    }
    // The lanes beyond the layer's end say nothing, and so leave their totals as they are.
    const int used = std::min(kGroupBits - run * kLanes, kLanes);  // Highway 1.0 counts in a lane
    const Sureness largest = hn::IfThenElseZero(hn::FirstN(du, used), hn::Set(du, kLargestMessage));
    const Sureness for_the_least = hn::Min(checks.others, largest);
    const Sureness for_the_rest = hn::Min(checks.for_the_rest(), largest);
    HWY_UNROLL(16) for (int edge = 0; edge < count; ++edge) {
      const auto is_least = hn::Eq(sureness_of(heard[edge]), checks.least);
      const Totals size = hn::BitCast(d, hn::IfThenElse(is_least, for_the_least, for_the_rest));
      const Totals message =
          hn::IfNegativeThenElse(hn::Xor(signs, heard[edge]), hn::Neg(size), size);
      const Totals before = kOverlaps ? hear(edge) : heard[edge];
      const Totals total = hn::SaturatedAdd(before, message);
      // What is kept is what the total took, so that saturation loses nothing for good.
      hn::Store(hn::Sub(total, before), d, messages + edge * kLanes);
      hn::StoreU(total, d, totals + places[edge].own);
      hn::StoreU(total, d, totals + places[edge].again);
    }
  }
}

using Update = void (*)(int, const Place*, int8_t*, int8_t*, Sureness);

// Most layers have one of these sizes.
Update update_for(int edges, bool has_overlap) {
  if (has_overlap) return update_layer<0, true>;
  switch (edges) {
    case 7:
      return update_layer<7, false>;
    case 10:
      return update_layer<10, false>;
    case 11:
      return update_layer<11, false>;
    case 14:
      return update_layer<14, false>;
    default:
      return update_layer<0, false>;
  }
}

// The state of one word at a time.
class Word {
 public:
  Word(const Matrix& matrix, const Schedule& schedule)
      : matrix_(matrix),
        schedule_(schedule),
        totals_(hwy::AllocateAligned<int8_t>((matrix.groups + 1) * kStride)),
        messages_(hwy::AllocateAligned<int8_t>(schedule.places.size() * kLanes)),
        last_bit_(group(matrix.groups - 1) + kGroupBits - 1) {
    std::memset(totals_.get(), 0, (matrix.groups + 1) * kStride);
  }

  void load(const int8_t* soft, bool is_grouped) {
    const Signed d;
    const int first_parity = matrix_.groups - matrix_.layers;
    for (int number = 0; number < matrix_.groups; ++number) {
      int8_t* own = group(number);
      if (is_grouped || number < first_parity) {
        std::memcpy(own, soft + number * kGroupBits, kGroupBits);
      } else {
        const int8_t* parity = soft + first_parity * kGroupBits + (number - first_parity);
        const int step = matrix_.layers;
        for (int at = 0; at < kGroupBits; ++at) own[at] = parity[at * step];
      }
      for (int at = 0; at < kGroupBits; at += kLanes) {
        const Totals low = hn::Max(hn::LoadU(d, own + at), hn::Set(d, -kLargestInput));
        hn::StoreU(hn::Neg(hn::Min(low, hn::Set(d, kLargestInput))), d, own + at);
      }
      std::memcpy(own + kGroupBits, own, kLanes);
    }
  }

  int decode(int most_passes) {
    if (satisfies_all()) return 0;
    std::memset(messages_.get(), 0, schedule_.places.size() * kLanes);
    const Sureness table = correction_table();
    for (int pass = 1; pass <= most_passes; ++pass) {
      const int8_t last = std::exchange(*last_bit_, kCertainZero);
      for (int layer = 0; layer < matrix_.layers; ++layer) {
        const int first = matrix_.starts[layer] * kRuns, count = edges(layer);
        update_for(count, schedule_.has_overlap[layer])(count, &schedule_.places[first],
                                                        totals_.get(),
                                                        messages_.get() + first * kLanes, table);
        if (layer == 0) *last_bit_ = last;
      }
      if (satisfies_all()) return pass;
    }
    return -1;
  }

  void store(uint8_t* bytes) const {
    const Signed d;
    HWY_ALIGN static constexpr int8_t kHighBitFirst[16] = {7,  6,  5,  4,  3,  2,  1, 0,
                                                           15, 14, 13, 12, 11, 10, 9, 8};
    for (int number = 0; number < matrix_.groups - matrix_.layers; ++number) {
      uint8_t packed[kRuns * kLanes / 8 + 8];
      for (int at = 0; at < kGroupBits; at += kLanes) {
        const Totals turned = hn::TableLookupBytes(hn::LoadU(d, group(number) + at),
                                                   hn::LoadDup128(d, kHighBitFirst));
        hn::StoreMaskBits(d, hn::Lt(turned, hn::Zero(d)), packed + at / 8);
      }
      std::memcpy(bytes + number * (kGroupBits / 8), packed, kGroupBits / 8);
    }
  }

 private:
  static constexpr int8_t kCertainZero = 127;  // stands in for the bit that the first check lacks

  int8_t* group(int number) const { return totals_.get() + number * kStride + kLead; }
  int edges(int layer) const { return matrix_.starts[layer + 1] - matrix_.starts[layer]; }

  // A bit of which nothing is known satisfies no check, or silence would pass for a word of zeros.
  bool satisfies(int layer) const {
    const Signed d;
    const Place* place = &schedule_.places[matrix_.starts[layer] * kRuns];
    const int count = edges(layer);
    Totals any = hn::Zero(d);
    for (int run = 0; run < kRuns; ++run) {
      Totals signs = hn::Zero(d), total = signs;
      for (int edge = 0; edge < count; ++edge, ++place) {
        total = hn::LoadU(d, totals_.get() + place->own);
        signs = hn::Xor(signs, total);
        if (edge == 0) any = hn::Or(any, hn::VecFromMask(d, hn::Eq(total, hn::Zero(d))));
      }
      any = hn::Or(any, signs);
    }
    return hn::AllFalse(d, hn::Lt(any, hn::Zero(d)));
  }

  bool satisfies_all() {
    for (int layer = matrix_.layers - 1; layer > 0; --layer) {
      if (!satisfies(layer)) return false;
    }
    const int8_t last = std::exchange(*last_bit_, kCertainZero);
    const bool holds = satisfies(0);
    *last_bit_ = last;
    return holds;
  }

  const Matrix& matrix_;
  const Schedule& schedule_;
  hwy::AlignedFreeUniquePtr<int8_t[]> totals_, messages_;
  int8_t* last_bit_;
};

void decode_words(const Matrix& matrix, const int8_t* soft, int frames, bool is_grouped,
                  int most_passes, uint8_t* bytes, int* passes, int threads) {
  const Schedule schedule(matrix);
  std::vector<Word> words;
  for (int n = 0; n < std::min(threads, frames); ++n) words.emplace_back(matrix, schedule);
  const Int64 word_bytes = (matrix.groups - matrix.layers) * (kGroupBits / 8);
  parallel_for(frames, threads, [&](int frame, int thread) HWY_ATTR {
    words[thread].load(soft + Int64(frame) * matrix.groups * kGroupBits, is_grouped);
    passes[frame] = words[thread].decode(most_passes);
    words[thread].store(bytes + frame * word_bytes);
  });
}

}  // namespace widelane::ldpc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::ldpc {

HWY_EXPORT(decode_words);

void decode(const Matrix& matrix, const signed char* soft, int frames, bool is_grouped,
            int most_passes, unsigned char* bytes, int* passes, int threads) {
  HWY_DYNAMIC_DISPATCH(decode_words)(matrix, soft, frames, is_grouped, most_passes, bytes, passes,
                                     threads);
}

}  // namespace widelane::ldpc
#endif
