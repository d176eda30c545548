#include "widelane/dvbt2/demap.h"

#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dvbt2/demap.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt2::HWY_NAMESPACE {

constexpr int kRun = 64;  // points at a time, which the compiler spreads over its vectors

template <int kAxisBits>
HWY_NOINLINE HWY_FLATTEN void demap_run(const Mapping mapping, const float* HWY_RESTRICT re,
                                        const float* HWY_RESTRICT im,
                                        const float* HWY_RESTRICT weights,
                                        signed char* HWY_RESTRICT soft) {
  const int next = mapping.is_rotated;
  for (int n = 0; n < kRun; ++n) {
    demap<kAxisBits>(mapping, re[n], weights[n], im[n + next], weights[n + next], soft + n, kRun);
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
    __builtin_prefetch(from + 16 * block.per_row),
        __builtin_prefetch(from + 16 * block.per_row + 4);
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

void demap_blocks(const Mapping& mapping, const Cell* cells, const Block* blocks, int count,
                  const int* order, const unsigned short* sources, signed char* soft, int threads) {
  parallel_for(count, threads, [&](int n, int) {
    HWY_DYNAMIC_DISPATCH(demap_block)(mapping, cells, blocks[n], order, sources,
                                      soft + Int64(n) * mapping.cells * mapping.cell_bits);
  });
}

}  // namespace widelane::dvbt2
#endif
