// Vector loops with ragged ends, and samples as floats. Included once for each target.
#if defined(WIDELANE_KERNEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_KERNEL_INL_H_
#undef WIDELANE_KERNEL_INL_H_
#else
#define WIDELANE_KERNEL_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "widelane/rows.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Loads a vector from where only `available` values may be read; the rest is zero.
template <class D>
HWY_INLINE hn::Vec<D> load_some(D d, const hn::TFromD<D>* from, size_t available) {
  if (HWY_LIKELY(available >= hn::Lanes(d))) return hn::LoadU(d, from);
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
  for (size_t i = 0; i < available; ++i) lanes[i] = from[i];
  return hn::Load(d, lanes);
}

// Stores a vector where only `available` values may be written.
template <class D>
HWY_INLINE void store_some(hn::Vec<D> value, D d, hn::TFromD<D>* to, size_t available) {
  if (HWY_LIKELY(available >= hn::Lanes(d))) return hn::StoreU(value, d, to);
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::Store(value, d, lanes);
  for (size_t i = 0; i < available; ++i) to[i] = lanes[i];
}

// Two of the widest vectors, which a loop may then read without looking for the end.
constexpr size_t kSamplePaddingFloats = 32;

// Copies `count` samples of a row as float pairs, with damaged values zeroed, and pads them with
// zeros to a multiple of kSamplePaddingFloats. int16 samples are scaled to a full scale of one.
HWY_INLINE void load_samples(const Rows& rows, size_t row, size_t first, size_t count, float* out) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<int16_t, decltype(d)> d16;
  const hn::Rebind<int32_t, decltype(d)> d32;
  size_t i = 0;
  if (rows.sc16) {
    const int16_t* in = rows.at<int16_t>(row, first);
    for (; i < 2 * count; i += hn::Lanes(d)) {
      const auto v = hn::ConvertTo(d, hn::PromoteTo(d32, load_some(d16, in + i, 2 * count - i)));
      hn::StoreU(hn::Mul(v, hn::Set(d, 1 / kSc16FullScale)), d, out + i);
    }
  } else {
    const float* in = rows.at<float>(row, first);
    for (; i < 2 * count; i += hn::Lanes(d)) {
      const auto v = load_some(d, in + i, 2 * count - i);
      const auto is_undamaged = hn::Lt(hn::Abs(v), hn::Set(d, kLargestSample));  // false of a NaN
      hn::StoreU(hn::IfThenElseZero(is_undamaged, v), d, out + i);
    }
  }
  for (; i % kSamplePaddingFloats; i += hn::Lanes(d)) hn::StoreU(hn::Zero(d), d, out + i);
}

}  // namespace widelane::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
