#include "widelane/recording/deinterleave.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recording/deinterleave.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::recording::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kTileFrames = 64;  // few enough to stay in L1 while each row is copied out

// A Sample is an integer that holds one I, Q pair. Two and four channels have vector loops, and the
// last loop takes what they leave, or all of any other number.
template <class Sample>
void split(const Sample* frames, size_t count, size_t channels, Sample* const* rows) {
  const hn::ScalableTag<Sample> d;
  hn::Vec<decltype(d)> v[4];
  size_t n = 0;
  for (; channels == 2 && n + hn::Lanes(d) <= count; n += hn::Lanes(d)) {
    hn::LoadInterleaved2(d, frames + 2 * n, v[0], v[1]);
    for (int c = 0; c < 2; ++c) hn::StoreU(v[c], d, rows[c] + n);
  }
  for (; channels == 4 && n + hn::Lanes(d) <= count; n += hn::Lanes(d)) {
    hn::LoadInterleaved4(d, frames + 4 * n, v[0], v[1], v[2], v[3]);
    for (int c = 0; c < 4; ++c) hn::StoreU(v[c], d, rows[c] + n);
  }
  for (; n < count; n += kTileFrames) {
    for (size_t c = 0; c < channels; ++c) {
      for (size_t i = n; i < HWY_MIN(n + kTileFrames, count); ++i) {
        std::memcpy(rows[c] + i, frames + i * channels + c, sizeof(Sample));
      }
    }
  }
}

void split_frames(const void* frames, size_t count, size_t channels, size_t sample_bytes,
                  void* const* rows) {
  if (sample_bytes == sizeof(uint32_t)) {
    split(static_cast<const uint32_t*>(frames), count, channels,
          reinterpret_cast<uint32_t* const*>(rows));
  } else {
    split(static_cast<const uint64_t*>(frames), count, channels,
          reinterpret_cast<uint64_t* const*>(rows));
  }
}

}  // namespace widelane::recording::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::recording {

HWY_EXPORT(split_frames);

void deinterleave(const void* frames, size_t count, size_t channels, size_t sample_bytes,
                  void* const* rows) {
  HWY_DYNAMIC_DISPATCH(split_frames)(frames, count, channels, sample_bytes, rows);
}

}  // namespace widelane::recording
#endif
