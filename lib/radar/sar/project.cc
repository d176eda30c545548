#include "widelane/radar/sar/project.h"

#include <utility>
#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "radar/sar/project.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "radar/sar/points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {

template <bool kPolar>
void add_pulses(const Sources& sources, int first, int count, Vec3 reference, const Polar* target,
                Points& points) {
  for (int n = first; n < first + count; ++n) {
    const Sight sight = sight_of(sources.pulses[n], sources.beam, reference, target);
    const Complex64* profile = sources.profiles + Int64(n) * sources.bins;
    if (sources.beam.taper > 0) {
      add_pulse<kPolar, true>(sight, sources.beam, profile, sources.bins, points);
    } else {
      add_pulse<kPolar, false>(sight, sources.beam, profile, sources.bins, points);
    }
  }
}

template <bool kPolar>
void add_images(const Sources& sources, int first, int count, Vec3 reference, const Polar* target,
                Points& points) {
  const Interpolator& interpolator = sources.interpolator;
  const auto add = interpolator.taps == 2   ? add_image<kPolar, 2>
                   : interpolator.taps == 4 ? add_image<kPolar, 4>
                                            : add_image<kPolar, 6>;
  for (const Polar* image = sources.images + first; image < sources.images + first + count;
       ++image) {
    add(sight_of(*image, interpolator.taps, reference, target), *image, reference.z, interpolator,
        sources.workspace, points);
  }
}

// Forms a strip of a subaperture image, one block high, from the row `beam` on.
void form_strip(const Sources& sources, const Polar& image, int beam) {
  Points points;
  const int rows = std::min(kHeight, image.beams - beam);
  points.count = rows * kWidth;
  const Polar own = image;  // The compiler knows that no point overlaps this copy.
  for (int range = 0; range < image.ranges; range += kWidth) {
    for (int row = 0; row < rows; ++row) {
      const float du = own.first_du + (beam + row) * own.step_cosine;
      const float first_dr = own.first_dr + range * own.step_m, step = own.step_m;
      for (int column = 0; column < kWidth; ++column) {
        const int i = row * kWidth + column;
        points.w[i] = first_dr + column * step;
        ground_offset(own, points.w[i], du, points.x[i], points.y[i]);
        points.re[i] = points.im[i] = 0;
      }
    }
    const auto add = image.from_pulses ? add_pulses<true> : add_images<true>;
    add(sources, image.first, image.count, image.anchor, &image, points);
    for (int row = 0; row < rows; ++row) {
      Complex64* out = sources.workspace + image.offset + Int64(beam + row) * image.ranges + range;
      for (int column = 0; column < kWidth; ++column) {
        out[column] = {points.re[row * kWidth + column], points.im[row * kWidth + column]};
      }
    }
  }
}

// Adds some sources to the block of pixels at (left, top). Its rows are always computed whole.
void project_block(const Sources& sources, bool from_pulses, int first, int count, const Tile& tile,
                   const float* heights, Complex64* image, int left, int top) {
  Points points;
  const int rows = std::min(kHeight, tile.rows - top);
  const int columns = std::min(kWidth, tile.columns - left);
  const Vec3 middle = block_middle(tile, heights, left, top, kWidth, kHeight);
  const float middle_z = middle.z, step_x = tile.step_x;
  points.count = rows * kWidth;
  for (int row = 0; row < rows; ++row) {
    const Int64 at = tile.offset + (top + row) * tile.stride + left;
    const int start = row * kWidth;
    const float y = (row - kHeight / 2) * tile.step_y;
    for (int i = start; i < start + kWidth; ++i) points.z[i] = points.re[i] = points.im[i] = 0;
    for (int column = 0; column < columns; ++column) {
      points.re[start + column] = image[at + column].re;
      points.im[start + column] = image[at + column].im;
    }
    if (heights) {
      for (int column = 0; column < columns; ++column) {
        points.z[start + column] = heights[at + column] - middle_z;
      }
    }
    for (int column = 0; column < kWidth; ++column) {
      const float x = (column - kWidth / 2) * step_x, z = points.z[start + column];
      points.x[start + column] = x, points.y[start + column] = y;
      points.w[start + column] = x * x + y * y + z * z;
    }
  }
  const auto add = from_pulses ? add_pulses<false> : add_images<false>;
  add(sources, first, count, middle, nullptr, points);
  for (int row = 0; row < rows; ++row) {
    Complex64* out = image + tile.offset + (top + row) * tile.stride + left;
    for (int column = 0; column < columns; ++column) {
      out[column] = {points.re[row * kWidth + column], points.im[row * kWidth + column]};
    }
  }
}

// Adds some sources to a strip of the tile, one block high, from the row `top` on.
void project_strip(const Sources& sources, bool from_pulses, int first, int count, const Tile& tile,
                   const float* heights, Complex64* image, int top) {
  constexpr int kBatch = 64;  // sources, of which neighbouring blocks read much the same part
  for (int done = 0; done < count; done += kBatch) {
    for (int left = 0; left < tile.columns; left += kWidth) {
      project_block(sources, from_pulses, first + done, std::min(kBatch, count - done), tile,
                    heights, image, left, top);
    }
  }
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::radar {

HWY_EXPORT(form_strip);
HWY_EXPORT(project_strip);
using HWY_NAMESPACE::kHeight;

void form_subimages(const Sources& sources, int first, int count, int threads) {
  std::vector<std::pair<const Polar*, int>> strips;
  for (const Polar* image = sources.images + first; image < sources.images + first + count;
       ++image) {
    for (int beam = 0; beam < image->beams; beam += kHeight) strips.emplace_back(image, beam);
  }
  parallel_for(strips.size(), threads, [&](int item, int) {
    HWY_DYNAMIC_DISPATCH(form_strip)(sources, *strips[item].first, strips[item].second);
  });
}

void project(const Sources& sources, bool from_pulses, int first, int count, const Tile& tile,
             const float* heights, Complex64* image, int threads) {
  parallel_for((tile.rows + kHeight - 1) / kHeight, threads, [&](int item, int) {
    HWY_DYNAMIC_DISPATCH(project_strip)(sources, from_pulses, first, count, tile, heights, image,
                                        item * kHeight);
  });
}

}  // namespace widelane::radar
#endif
