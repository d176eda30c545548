#include "widelane/dvbt2/demap.h"

#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dvbt2/demap.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt2::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;

constexpr int kRowsAhead = 16;
constexpr int kRun = 64;  // points at a time, which is whole vectors

// The soft bits of one axis, which go to soft[0], soft[2 kRun] and so on.
template <int kAxisBits>
HWY_INLINE void demap_axis(Vec own, Vec other, Vec both, Vec p, Vec q, signed char* soft) {
  constexpr int kLevels = 1 << kAxisBits;
  const Floats d;
  const Vec half_per_other = hn::Set(d, 0.5f) / (other + hn::Set(d, 1e-20f)), twice_p = p + p;
  const Vec one = hn::Set(d, 1), two = hn::Set(d, 2);
  Vec costs[kLevels];  // by the level's label
  WIDELANE_UNROLL for (int level = 0; level < kLevels; ++level) {
    const Vec a = hn::Set(d, kLevels - 1 - 2 * level), pull = hn::NegMulAdd(both, a, q);
    const Vec pairs = hn::Floor(pull * half_per_other);
    const Vec b = hn::MulAdd(
        two, hn::Clamp(pairs, hn::Set(d, -kLevels / 2), hn::Set(d, kLevels / 2 - 1)), one);
    costs[level ^ level >> 1] =
        hn::MulAdd(a, hn::MulSub(own, a, twice_p), b * hn::MulSub(other, b, pull + pull));
  }
  // Each bit is the highest of the labels that are left, and is then merged out of them.
  WIDELANE_UNROLL for (int bit = 0; bit < kAxisBits; ++bit) {
    const int half = kLevels >> (bit + 1);
    Vec with_zero = costs[0], with_one = costs[half];
    WIDELANE_UNROLL for (int label = 0; label < half; ++label) {
      with_zero = hn::Min(with_zero, costs[label]);
      with_one = hn::Min(with_one, costs[half + label]);
      costs[label] = hn::Min(costs[label], costs[half + label]);
    }
    const Vec steps = (with_zero - with_one) * hn::Set(d, ldpc::kStepsPerNat);
    const auto whole = hn::NearestInt(hn::Clamp(steps, hn::Set(d, -127), hn::Set(d, 127)));
    const hn::Rebind<int8_t, Floats> bytes;
    hn::StoreU(hn::DemoteTo(bytes, whole), bytes, soft + 2 * bit * kRun);
  }
}

// Fills `soft` [bit, point].
template <int kAxisBits>
HWY_NOINLINE void demap_run(const Mapping mapping, const float* re, const float* im,
                            const float* weights, signed char* soft) {
  const Floats d;
  const Vec c = hn::Set(d, mapping.cosine), s = hn::Set(d, mapping.sine);
  for (size_t n = 0; n < kRun; n += hn::Lanes(d)) {
    const size_t next = n + mapping.is_rotated;
    const Vec x = hn::LoadU(d, re + n), x_weight = hn::LoadU(d, weights + n);
    const Vec y = hn::LoadU(d, im + next), y_weight = hn::LoadU(d, weights + next);
    const Vec first = x_weight * c * c + y_weight * s * s;
    const Vec second = x_weight * s * s + y_weight * c * c;
    const Vec both = (y_weight - x_weight) * c * s, p = x * c + y * s, q = y * c - x * s;
    demap_axis<kAxisBits>(first, second, both, p, q, soft + n);
    demap_axis<kAxisBits>(second, first, both, q, p, soft + n + kRun);
  }
}

void demap_block(const Mapping& mapping, const Cell* cells, const Block& block, const int* order,
                 const unsigned short* sources, signed char* soft) {
  const int count = mapping.cells, rows = count / kColumns, room = count + kRun + 1;
  // The block is first copied row by row, since those are near each other in memory.
  thread_local std::vector<Cell> own;
  thread_local std::vector<float> parts;
  thread_local std::vector<signed char> planes;
  own.resize(count), parts.resize(3 * room), planes.resize(mapping.cell_bits * count);
  for (int row = 0; row < rows; ++row) {
    const Cell* from = cells + block.first + row * block.per_row;
    __builtin_prefetch(from + kRowsAhead * block.per_row);
    __builtin_prefetch(from + kRowsAhead * block.per_row + kColumns - 1);
    for (int column = 0; column < kColumns; ++column) {
      own[column * rows + row] = from[column * block.per_column];
    }
  }
  float *re = parts.data(), *im = re + room, *weights = im + room;
  const Cell* mixed = own.data();
  for (int n = 0; n < count; ++n) {
    const int at = order[n] + block.shift;
    const Cell cell = mixed[at - (at >= count ? count : 0)];
    re[n] = cell.re, im[n] = cell.im, weights[n] = cell.weight;
  }
  im[count] = im[0], weights[count] = weights[0];
  const auto run = mapping.cell_bits == 2   ? demap_run<1>
                   : mapping.cell_bits == 4 ? demap_run<2>
                   : mapping.cell_bits == 6 ? demap_run<3>
                                            : demap_run<4>;
  signed char* by_bit = planes.data();
  for (int first = 0; first < count; first += kRun) {
    signed char some[8 * kRun];
    run(mapping, re + first, im + first, weights + first, some);
    for (int bit = 0; bit < mapping.cell_bits; ++bit) {
      std::copy_n(some + bit * kRun, std::min(kRun, count - first), by_bit + bit * count + first);
    }
  }
  const int bits = count * mapping.cell_bits;
  HWY_UNROLL(8) for (int n = 0; n < bits; ++n) soft[n] = by_bit[sources[n]];
}

}  // namespace widelane::dvbt2::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dvbt2 {

HWY_EXPORT(demap_block);

void gather_cells(const Frame& original, const int* places, const int* partners, int count,
                  Cell* cells) {
  const Frame frame = original;  // which the stores then cannot change
  const int carriers = frame.carriers;
  const auto is_in = [=](int n, int first) {
    return n < count && unsigned(places[n] - first) < unsigned(carriers);
  };
  std::vector<Cell> row(carriers);
  for (int n = 0; n < count;) {
    const int symbol = places[n] / carriers, first = symbol * carriers;
    if (frame.differences || !is_in(n + carriers / 2, first)) {
      for (; is_in(n, first); ++n) cells[n] = cell_at(frame, symbol, places[n], partners[n]);
      continue;
    }
    // A symbol's cells are taken in a random order, which is quick only from the cache.
    for (int k = 0; k < carriers; ++k) row[k] = cell_at(frame, symbol, first + k, 0);
    for (; is_in(n, first); ++n) cells[n] = row[places[n] - first];
  }
}

void demap_blocks(const Mapping& mapping, const Cell* cells, const Block* blocks, int count,
                  const int* order, const unsigned short* sources, signed char* soft, int threads) {
  parallel_for(count, threads, [&](int n, int) {
    HWY_DYNAMIC_DISPATCH(demap_block)(mapping, cells, blocks[n], order, sources,
                                      soft + Int64(n) * mapping.cells * mapping.cell_bits);
  });
}

}  // namespace widelane::dvbt2
#endif
