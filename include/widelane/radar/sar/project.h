// Back-projection of pulses and subaperture images onto pixels and subaperture images.
#pragma once

#include "widelane/radar/sar/geometry.h"

namespace widelane::radar {

constexpr int kRangeMultiple = 32;  // of the row length of a subaperture image

// The tables that a plan's steps index into. The subaperture images' samples are in `workspace`.
struct Sources {
  const Pulse* pulses;
  const Complex64* profiles;  // [pulse, bin]
  int bins;
  Beam beam;
  const Polar* images;
  Complex64* workspace;
  Interpolator interpolator;
};

// Fills the images `first` to `first + count` in the workspace.
void form_subimages(const Sources& sources, int first, int count, int threads);

// Adds those pulses or images to the pixels of a tile. `heights` may be null.
void project(const Sources& sources, bool from_pulses, int first, int count, const Tile& tile,
             const float* heights, Complex64* image, int threads);

}  // namespace widelane::radar
