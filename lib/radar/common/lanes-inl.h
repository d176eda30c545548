// Vectors of floats, and samples fetched by index. Included once for each target.
//
// Gather instructions are slow, so a first pass leaves each point's index in memory, and a second
// loads two neighbouring samples for each point and transposes them.
#if defined(WIDELANE_RADAR_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WIDELANE_RADAR_LANES_INL_H_
#undef WIDELANE_RADAR_LANES_INL_H_
#else
#define WIDELANE_RADAR_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include "widelane/portable.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int kLanes = hn::MaxLanes(D());

HWY_INLINE V all(float value) { return hn::Set(D(), value); }
HWY_INLINE V get(const float* from) { return hn::Load(D(), from); }
HWY_INLINE void put(V value, float* to) { hn::Store(value, D(), to); }

// Loads samples[index] and the one after it for every fourth point, into the 128 bits that hold
// that point's lane.
template <class Tag = D>
HWY_INLINE hn::Vec<Tag> pairs(const Complex64* samples, const uint32_t* index) {
  constexpr int kOwn = hn::MaxLanes(Tag());
  if constexpr (kOwn == 4) {
    return hn::LoadU(Tag(), &samples[*index].re);
  } else {
    return hn::Combine(Tag(), pairs<hn::Half<Tag>>(samples, index + kOwn / 2),
                       pairs<hn::Half<Tag>>(samples, index));
  }
}

// Turns four such vectors, for the points from 0, 1, 2 and 3 on, into vectors over all the points:
// the real and imaginary parts of the first sample, and then those of the second.
HWY_INLINE void transpose(V& a, V& b, V& c, V& d) {
  const V ac = hn::InterleaveLower(D(), a, c), bd = hn::InterleaveLower(D(), b, d);
  const V ca = hn::InterleaveUpper(D(), a, c), db = hn::InterleaveUpper(D(), b, d);
  a = hn::InterleaveLower(D(), ac, bd), b = hn::InterleaveUpper(D(), ac, bd);
  c = hn::InterleaveLower(D(), ca, db), d = hn::InterleaveUpper(D(), ca, db);
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
