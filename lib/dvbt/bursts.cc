#include "widelane/dvbt/bursts.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dvbt/bursts.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dvbt::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr int kLanes = hn::MaxLanes(Floats());

// Lane i is the sum of the squares of the i-th kCount values.
template <int kCount>
HWY_INLINE hn::Vec<Floats> sum_squares(const float* values) {
  const Floats d;
  if constexpr (kCount == 1) {
    const auto v = hn::LoadU(d, values);
    return hn::Mul(v, v);
  } else {
    const auto low = sum_squares<kCount / 2>(values);
    const auto high = sum_squares<kCount / 2>(values + kCount / 2 * kLanes);
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  }
}

bool screen_row(const BurstTest& test, const Complex64* row, int blocks, float* energies) {
  const Floats d;
  HWY_ALIGN float padded[2 * kMostBlocks];  // runs may reach past the row's end
  auto total = hn::Zero(d);
  for (int b = 0; b < blocks; b += kLanes) {
    const auto energy = sum_squares<2 * kBurstBlock>(&row[b * kBurstBlock].re);
    hn::Store(energy, d, padded + b);
    hn::StoreU(energy, d, energies + b);
    total = hn::Add(total, energy);
  }
  std::fill_n(padded + blocks, test.blocks[kBurstScales - 1], 0.f);
  const float mean = hn::GetLane(hn::SumOfLanes(d, total)) / blocks;
  // Each lane tests the runs that start at its block. A longer run goes on from the shorter's sum.
  for (int b = 0; b < blocks; b += kLanes) {
    auto sum = hn::Zero(d);
    int length = 0;
    for (int scale = 0; scale < kBurstScales; ++scale) {
      for (; length < test.blocks[scale]; ++length) {
        sum = hn::Add(sum, hn::LoadU(d, padded + b + length));
      }
      const auto limit = hn::Set(d, test.limits[scale] * length * mean);
      if (!hn::AllFalse(d, hn::Gt(sum, limit))) return true;
    }
  }
  return false;
}

}  // namespace widelane::dvbt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dvbt {

HWY_EXPORT(screen_row);

bool screen(const BurstTest& test, const Complex64* row, int blocks, float* energies) {
  return HWY_DYNAMIC_DISPATCH(screen_row)(test, row, blocks, energies);
}

}  // namespace widelane::dvbt
#endif
