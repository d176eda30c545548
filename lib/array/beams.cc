// Covariance and beamforming of raw samples on the CPU, in Highway's vectors.
#include "widelane/array/beams.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "array/beams.cc"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::array::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

// Samples are taken a tile at a time. A tile of every element stays in cache while it is used many
// times over, and is short enough to be summed in float32 before a float64 total takes over.
constexpr size_t kTileSamples = 512;
// From one element's tile to the next: two floats a sample, and the 32 that load_samples() pads to.
constexpr size_t kTileFloats = 2 * kTileSamples + 32;

void load_tiles(const Rows& rows, size_t first, size_t count, float* tiles) {
  for (size_t element = 0; element < rows.size(); ++element) {
    load_samples(rows, element, first, count, tiles + element * kTileFloats);
  }
}

void sum_covariance(const Rows& rows, Complex128* sum) {
  const hn::ScalableTag<float> d;
  const size_t elements = rows.size(), lanes = hn::Lanes(d);
  const auto tiles = hwy::AllocateAligned<float>(elements * kTileFloats);
  std::fill_n(sum, elements * elements, Complex128{0, 0});
  for (size_t first = 0; first < rows.samples; first += kTileSamples) {
    const size_t count = std::min(kTileSamples, rows.samples - first);
    load_tiles(rows, first, count, tiles.get());
    for (size_t i = 0; i < elements; ++i) {
      for (size_t j = i; j < elements; ++j) {
        // Lanes alternate between real and imaginary parts, and
        //   x conj(y) = (x.re y.re + x.im y.im) + i (x.im y.re - x.re y.im).
        // Each sum is split in two, so that one multiply-add need not wait for the last.
        const float *x = &tiles[i * kTileFloats], *y = &tiles[j * kTileFloats];
        auto re0 = hn::Zero(d), re1 = re0, im0 = re0, im1 = re0;
        for (size_t k = 0; k < 2 * count; k += 2 * lanes) {
          const auto x0 = hn::Load(d, x + k), x1 = hn::Load(d, x + k + lanes);
          const auto y0 = hn::Load(d, y + k), y1 = hn::Load(d, y + k + lanes);
          re0 = hn::MulAdd(x0, y0, re0);
          re1 = hn::MulAdd(x1, y1, re1);
          im0 = hn::MulAdd(x0, hn::Reverse2(d, y0), im0);
          im1 = hn::MulAdd(x1, hn::Reverse2(d, y1), im1);
        }
        Complex128& entry = sum[i * elements + j];
        entry.re += hn::GetLane(hn::SumOfLanes(d, hn::Add(re0, re1)));
        if (j > i) {  // The diagonal is real.
          const auto im = hn::Add(im0, im1);
          entry.im += hn::GetLane(hn::SumOfLanes(d, hn::OddEven(im, hn::Neg(im))));
        }
      }
    }
  }
  // The matrix is Hermitian, so its lower triangle follows from the upper.
  for (size_t i = 0; i < elements; ++i) {
    for (size_t j = 0; j < i; ++j) sum[i * elements + j] = conj(sum[j * elements + i]);
  }
}

void sum_beams(const Rows& rows, const Complex64* weights, size_t beams,
               Complex64* const* outputs) {
  const hn::ScalableTag<float> d;
  const size_t elements = rows.size();
  const auto tiles = hwy::AllocateAligned<float>(elements * kTileFloats);
  for (size_t first = 0; first < rows.samples; first += kTileSamples) {
    const size_t count = std::min(kTileSamples, rows.samples - first);
    load_tiles(rows, first, count, tiles.get());
    for (size_t beam = 0; beam < beams; ++beam) {
      const Complex64* w = weights + beam * elements;
      float* out = &outputs[beam][first].re;
      for (size_t k = 0; k < 2 * count; k += hn::Lanes(d)) {
        // conj(w) x = w.re x - i w.im x. The factor of -i is applied once, after the sum.
        auto with_re = hn::Zero(d), with_im = with_re;
        for (size_t i = 0; i < elements; ++i) {
          const auto x = hn::Load(d, &tiles[i * kTileFloats + k]);
          with_re = hn::MulAdd(x, hn::Set(d, w[i].re), with_re);
          with_im = hn::MulAdd(x, hn::Set(d, w[i].im), with_im);
        }
        const auto swapped = hn::Reverse2(d, with_im);
        const auto times_minus_i = hn::OddEven(hn::Neg(swapped), swapped);
        store_some(hn::Add(with_re, times_minus_i), d, out + k, 2 * count - k);
      }
    }
  }
}

}  // namespace widelane::array::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::array {

HWY_EXPORT(sum_covariance);
HWY_EXPORT(sum_beams);

void covariance(const Rows& rows, Complex128* sum) {
  HWY_DYNAMIC_DISPATCH(sum_covariance)(rows, sum);
}

void beamform(const Rows& rows, const Complex64* weights, size_t beams, Complex64* const* outputs) {
  HWY_DYNAMIC_DISPATCH(sum_beams)(rows, weights, beams, outputs);
}

}  // namespace widelane::array
#endif
