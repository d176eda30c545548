// Back-projection: a thread sums the sources for kPoints pixels or subaperture samples.
//
// The samples come straight through the L1 cache. A warp is laid across the line of sight, so that
// it reads only a line or two of it. That cache's bandwidth bounds the merges, so subaperture
// images are kept and interpolated in half precision, whose error is 20 dB below the
// interpolation's own.
#include "widelane/radar/sar/geometry.h"

using namespace widelane;
using namespace widelane::radar;

// The host defines these three for each variant. Sight, in geometry.h, explains the other symbols.
//   TAPS   the interpolator's, if the sources are subaperture images, or 0 if they are pulses
//   POLAR  1 if the points are a subaperture image's samples, or 0 if they are pixels
//   BEAM   1 if the pulses are weighted by an antenna's beam
constexpr int kPoints = 4;
constexpr int kThreads = 256;
constexpr int kBatch = TAPS ? 32 : 128;  // sources whose sights are found together

// A warp covers 2^warp_shift columns, and a block 2^block_shift.
struct Layout {
  int warp_shift, block_shift;

  __device__ int width() const { return 1 << block_shift; }
  __device__ int height() const { return kThreads * kPoints >> block_shift; }
  // The column and row in the block of one of this thread's points.
  __device__ int2 place(int point) const {
    const int lane = threadIdx.x & 31, cell = (threadIdx.x >> 5) + point * (kThreads / 32);
    const int shift = block_shift - warp_shift;
    return {((cell & ((1 << shift) - 1)) << warp_shift) + (lane & ((1 << warp_shift) - 1)),
            (cell >> shift << (5 - warp_shift)) + (lane >> warp_shift)};
  }
};

// Two half-precision values. NVRTC has no header for them, so the operations are in PTX.
using Half2 = unsigned;

__device__ __forceinline__ Half2 pack(float low, float high) {
  Half2 result;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(result) : "f"(low), "f"(high));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(result)
      : "f"(low), "f"(high));
#endif
  return result;
}

__device__ __forceinline__ float2 unpack(Half2 pair) {
  float2 result;
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(result.x), "=f"(result.y)
      : "r"(pair));
  return result;
}

// Returns value * weights[tap] + sum. Two neighbouring weights share one conversion.
__device__ __forceinline__ Half2 times(Half2 value, const float* weights, int tap, Half2 sum = 0) {
  const Half2 two = pack(weights[tap & ~1], weights[tap | 1]);
  Half2 weight;
  if (tap & 1) {
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %1; mov.b32 %0, {b, b};}" : "=r"(weight) : "r"(two));
  } else {
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %1; mov.b32 %0, {a, a};}" : "=r"(weight) : "r"(two));
  }
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(value), "r"(weight));
  return sum;
}

#if TAPS
using Sample = Half2;
#else
using Sample = float2;
#endif

// A point's offset and its w, and its sum so far.
struct Point {
  float x, y, z, w;
  float2 sum;
};

// Splits `value` into a fraction and its floor, which is returned plus `add` as an index of at most
// `last`. A negative one comes out as `last`, where a profile has zeros.
__device__ __forceinline__ unsigned split(float value, int add, int last, float& fraction) {
  const float shifted = __fadd_rd(value, kToLowBits);
  fraction = value - (shifted - kToLowBits);
  return min(__float_as_uint(shifted) + (add - kToLowBitsAsInteger), unsigned(last));
}

#if TAPS
__device__ __forceinline__ void tap_weights(const Interpolator& interpolator, float fraction,
                                            float* weights) {
  constexpr int kHalf = TAPS / 2;
  const float s = (TAPS == 2 && interpolator.takes_nearest ? rintf(fraction) : fraction) - 0.5f,
              ss = s * s;
#pragma unroll
  for (int i = 0; i < kHalf; ++i) {
    float even = interpolator.even[i][kHalf - 1], odd = interpolator.odd[i][kHalf - 1];
#pragma unroll
    for (int power = kHalf - 2; power >= 0; --power) {
      even = even * ss + interpolator.even[i][power], odd = odd * ss + interpolator.odd[i][power];
    }
    weights[kHalf - 1 - i] = even - s * odd, weights[kHalf + i] = even + s * odd;
  }
}
#endif

struct Sources {
  const Pulse* pulses;
  const Polar* images;
  const Sample* samples;  // the profiles, or the workspace
  const float* unit;      // the value of 1 in the workspace
  int bins;
  Beam beam;
  Interpolator interpolator;
};

// This kernel works with half of m, and so with half of a pixel's w, and with phases in radians.
__device__ __forceinline__ Sight rescaled(Sight sight) {
  constexpr float kTurn = 2 * kPi;
  sight.m_per_x /= 2, sight.m_per_y /= 2, sight.m_per_z /= 2, sight.m_per_w /= 2;
  sight.cycles *= kTurn, sight.cycles_per_m *= kTurn, sight.cycles_per_dr *= kTurn;
  return sight;
}

__device__ __forceinline__ void add_turned(float2 value, float angle, Point& point) {
  float sine, cosine;
  __sincosf(angle, &sine, &cosine);
  point.sum.x = fmaf(-value.y, sine, fmaf(value.x, cosine, point.sum.x));
  point.sum.y = fmaf(value.x, sine, fmaf(value.y, cosine, point.sum.y));
}

__device__ __forceinline__ void add_source(const Sources& sources, const Sight& sight,
                                           const Sample* samples, float gain, Point& point) {
  const float half_m =
      fmaf(point.x, sight.m_per_x,
           fmaf(point.y, sight.m_per_y,
                POLAR ? point.w * sight.m_per_w : fmaf(point.z, sight.m_per_z, point.w)));
  const float s = POLAR ? sight.range + point.w : sight.range;
  // A rough difference, and one Newton step on x^2 + 2 s x = m, which has no cancellation. The
  // first term is a little large, so that a pixel at the antenna itself gives no NaN.
  const float square = fmaf(half_m, 2, POLAR ? s * s : fmaf(s * 1.000002f, s, 1e-20f));
  float inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(fabsf(square)));
  float x = fmaf(square, inverse, -s);
  x = fmaf(fmaf(-x, fmaf(x, 0.5f, s), half_m), inverse, x);
  const float farther = POLAR ? x + point.w : x;
  float angle = x * sight.cycles_per_m + sight.cycles;
  if (POLAR) angle += point.w * sight.cycles_per_dr;
  const float bin = farther * sight.bins_per_m + sight.bin;
#if TAPS || BEAM
  // Adding a negative zero changes nothing, so the compiler drops it.
  const float along =
      point.x * sight.axis_x + point.y * sight.axis_y + (POLAR ? -0.f : point.z * sight.axis_z);
  const float cosine_change = (along - farther * sight.cosine) * inverse;
#endif

  float2 value{};
  float fraction;
#if TAPS
  float ranges[TAPS], beams[TAPS];
  samples += split(bin, 0, sight.ranges - TAPS, fraction);
  tap_weights(sources.interpolator, fraction, ranges);
  samples += sight.ranges * split(cosine_change * sight.beams_per_cosine + sight.beam, 0,
                                  sight.beams - TAPS, fraction);
  tap_weights(sources.interpolator, fraction, beams);
  Half2 total = 0;
#pragma unroll
  for (int row = 0; row < TAPS; ++row, samples += sight.ranges) {
    Half2 line = times(__ldg(samples), ranges, 0);
#pragma unroll
    for (int tap = 1; tap < TAPS; ++tap) {
      // The small outer taps go first, so that fewer large sums are rounded.
      const int at = tap % 2 ? TAPS - 1 - tap / 2 : tap / 2;
      line = times(__ldg(samples + at), ranges, at, line);
    }
    total = times(line, beams, row, total);
  }
  value = unpack(total);
#else
  samples += split(bin, sight.whole_bin, sources.bins - 2, fraction);
  const float2 a = __ldg(samples), b = __ldg(samples + 1);
  value = {a.x + fraction * (b.x - a.x), a.y + fraction * (b.y - a.y)};
#if BEAM
  const float t = __saturatef((float(sources.beam.edge) - fabsf(cosine_change + sight.beam)) *
                              float(1 / sources.beam.taper));
  gain = t * t * (3 - 2 * t);  // the cubic that starts and ends level
#endif
#endif
  add_turned({value.x * gain, value.y * gain}, angle, point);
}

#define HAS_FAR_PULSES (!TAPS && !POLAR && !BEAM)
#if HAS_FAR_PULSES
// A pulse that is far from a block of pixels, and whose profile holds them all. A pixel's bin is
// then a cubic in half its m, and needs no root and no limits.
struct alignas(16) FarSight {
  float m_per_x, m_per_y, m_per_z, bin;
  float linear, square, cube, radians_per_bin;
  const float2* samples;  // where the bits of a bin plus kToLowBits count from
  float radians;          // at bin zero
};

// `radius` is that of the block. The series' next term is 5/8 of radius^4 over range^3.
__device__ __forceinline__ bool is_far(const Sight& sight, float radius, int bins) {
  constexpr float kLargestError = 2e-4f, kLargestRatio = 0.05f;  // the first in radians and in bins
  const float ratio = radius / sight.range, error_m = radius * ratio * ratio * ratio;
  const float reach = radius * fabsf(sight.bins_per_m) + 3;
  const float per_m = fmaxf(fabsf(sight.cycles_per_m), fabsf(sight.bins_per_m));
  return ratio < kLargestRatio && error_m * per_m < kLargestError && sight.whole_bin > reach &&
         sight.whole_bin < bins - 2 - reach;
}

__device__ __forceinline__ FarSight as_far(const Sight& sight, const float2* profile) {
  const float linear = sight.bins_per_m / sight.range, per_square = 1 / (sight.range * sight.range);
  const float radians_per_bin = sight.cycles_per_m / sight.bins_per_m;
  return {sight.m_per_x,
          sight.m_per_y,
          sight.m_per_z,
          sight.bin,
          linear,
          -linear * per_square / 2,
          linear * per_square * per_square / 2,
          radians_per_bin,
          profile + (sight.whole_bin - Int64(kToLowBitsAsInteger)),
          sight.cycles - sight.bin * radians_per_bin};
}

template <bool kIsFlat>
__device__ __forceinline__ void add_far_pulses(const FarSight* sights, int count,
                                               Point (&points)[kPoints]) {
#pragma unroll 2
  for (int n = 0; n < count; ++n) {
    const FarSight sight = sights[n];
#pragma unroll
    for (Point& point : points) {
      const float of_height = kIsFlat ? point.w : fmaf(point.z, sight.m_per_z, point.w);
      const float half_m = fmaf(point.x, sight.m_per_x, fmaf(point.y, sight.m_per_y, of_height));
      const float slope = fmaf(half_m, fmaf(half_m, sight.cube, sight.square), sight.linear);
      const float bin = fmaf(half_m, slope, sight.bin), shifted = __fadd_rd(bin, kToLowBits);
      const float fraction = bin - (shifted - kToLowBits);
      const float2* samples = sight.samples + __float_as_uint(shifted);
      const float2 a = __ldg(samples), b = __ldg(samples + 1);
      const float2 value = {a.x + fraction * (b.x - a.x), a.y + fraction * (b.y - a.y)};
      add_turned(value, fmaf(bin, sight.radians_per_bin, sight.radians), point);
    }
  }
}

// Of a block's pixels about its middle, and whether they all have its height.
struct Extent {
  float radius;
  bool is_flat;
};

__device__ __forceinline__ Extent extent_of(const Point (&points)[kPoints]) {
  __shared__ unsigned largest_w;  // positive floats have the order of their bits
  float w = 0;
  bool is_flat = true;
  for (const Point& point : points) w = fmaxf(w, point.w), is_flat &= point.z == 0;
  if (threadIdx.x == 0) largest_w = 0;
  __syncthreads();
  atomicMax(&largest_w, __float_as_uint(w));
  is_flat = __syncthreads_and(is_flat);
  return {sqrtf(2 * __uint_as_float(largest_w)), is_flat};
}
#endif

// The block's threads first find one source's Sight each, and then all use them all.
__device__ __forceinline__ void add_sources(const Sources& sources, int first, int count,
                                            Vec3 reference, const Polar* target,
                                            Point (&points)[kPoints]) {
  __shared__ Sight sights[kBatch];
#if HAS_FAR_PULSES
  __shared__ FarSight far_sights[kBatch];
  const Extent extent = extent_of(points);
#endif
  for (int start = first; start < first + count; start += kBatch) {
    const int size = min(kBatch, first + count - start), own = start + threadIdx.x;
    __syncthreads();
    if (threadIdx.x < size) {
      sights[threadIdx.x] =
          rescaled(TAPS ? sight_of(sources.images[own], TAPS, reference, target)
                        : sight_of(sources.pulses[own], sources.beam, reference, target));
    }
#if HAS_FAR_PULSES
    bool is_own_far = true;
    if (threadIdx.x < size) {
      is_own_far = is_far(sights[threadIdx.x], extent.radius, sources.bins);
      far_sights[threadIdx.x] =
          as_far(sights[threadIdx.x], sources.samples + Int64(own) * sources.bins);
    }
    if (__syncthreads_and(is_own_far)) {
      extent.is_flat ? add_far_pulses<true>(far_sights, size, points)
                     : add_far_pulses<false>(far_sights, size, points);
      continue;
    }
#else
    __syncthreads();
#endif
    const Sample* profile = sources.samples + Int64(start) * sources.bins;
    for (int n = 0; n < size; ++n, profile += sources.bins) {
      const Sight sight = sights[n];
#pragma unroll
      for (int p = 0; p < kPoints; ++p) {
        float gain = 1;
#if TAPS && !POLAR
        // A pixel weights each plane's image by its own height.
        const Polar& image = sources.images[start + n];
        gain = image.gain * *sources.unit;
#pragma unroll 1
        for (int root = 0; root < image.degree; ++root) {
          gain *= points[p].z + (float(reference.z) - image.roots[root]);
        }
#endif
        add_source(sources, sight, TAPS ? sources.samples + sight.offset : profile, gain,
                   points[p]);
      }
    }
  }
}

#if POLAR
// Forms the images from `first` on. The grid is (range blocks, beam blocks, images), large enough
// for each image.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    run(const Sources sources, const Layout layout, int first, Half2* workspace) {
  const Polar& image = sources.images[first + blockIdx.z];
  const int left = blockIdx.x * layout.width(), top = blockIdx.y * layout.height();
  if (left >= image.ranges || top >= image.beams) return;
  const float first_dr = image.first_dr + left * image.step_m, step_m = image.step_m;
  const float first_du = image.first_du + top * image.step_cosine, step_cosine = image.step_cosine;
  Point points[kPoints] = {};
#pragma unroll
  for (int p = 0; p < kPoints; ++p) {
    const int2 at = layout.place(p);
    points[p].w = first_dr + at.x * step_m;
    ground_offset(image, points[p].w, first_du + at.y * step_cosine, points[p].x, points[p].y);
  }
  add_sources(sources, image.first, image.count, image.anchor, &image, points);
  const float scale = TAPS ? 1 : 1 / *sources.unit;
#pragma unroll
  for (int p = 0; p < kPoints; ++p) {
    const int2 at = layout.place(p);
    if (left + at.x < image.ranges && top + at.y < image.beams) {
      workspace[image.offset + Int64(top + at.y) * image.ranges + left + at.x] =
          pack(points[p].sum.x * scale, points[p].sum.y * scale);
    }
  }
}
#else
// Adds `count` sources to the pixels of a tile. The grid is (column blocks, row blocks).
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    run(const Sources sources, const Layout layout, int first, int count, const Tile tile,
        const float* heights, float2* image) {
  const int width = layout.width(), height = layout.height();
  const int left = blockIdx.x * width, top = blockIdx.y * height;
  const Vec3 middle = block_middle(tile, heights, left, top, width, height);
  const auto pixel = [&](int2 at) {  // its index, or -1 outside the tile
    const bool inside = left + at.x < tile.columns && top + at.y < tile.rows;
    return inside ? tile.offset + (top + at.y) * tile.stride + left + at.x : -1;
  };
  Point points[kPoints] = {};
#pragma unroll
  for (int p = 0; p < kPoints; ++p) {
    const int2 at = layout.place(p);
    Point& point = points[p];
    if (pixel(at) < 0) continue;
    point.x = (at.x - width / 2) * float(tile.step_x);
    point.y = (at.y - height / 2) * float(tile.step_y);
    point.z = heights ? heights[pixel(at)] - float(middle.z) : 0;
    point.w = (point.x * point.x + point.y * point.y + point.z * point.z) / 2;
    point.sum = image[pixel(at)];
  }
  add_sources(sources, first, count, middle, nullptr, points);
#pragma unroll
  for (int p = 0; p < kPoints; ++p) {
    const Int64 at = pixel(layout.place(p));
    if (at >= 0) image[at] = points[p].sum;
  }
}
#endif
