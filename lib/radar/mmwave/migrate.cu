// The steps of range migration between its Fourier transforms.
#include "widelane/radar/mmwave/stolt.h"

using namespace widelane;
using namespace widelane::radar;

// The factorisation of the spline system, from the host. A shorter row's is the start of it.
extern "C" {
__constant__ float pivots[kMostFrequencies];
}

__device__ __forceinline__ float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

// The phasor that moves a wave over a distance, or zero if the wave is evanescent.
__device__ __forceinline__ float2 wave(double wavenumber_squared, double distance_m) {
  float2 result{};
  if (wavenumber_squared > 0) {
    sincospif(2 * turns(wavenumber_squared, distance_m), &result.y, &result.x);
  }
  return result;
}

// Takes in the lines from `first_x` on, as take_in() in migrate.h does, and writes them as
// [padded y, x, frequency]. A row of the grid is one y, with `count` values.
extern "C" __global__ void take_in(Int64 count, const Intake intake, const float2* scan,
                                   const float2* background, const float2* gains,
                                   const float* x_weights, const float* y_weights, int first_x,
                                   float2* out, int* damaged) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const int x = first_x + i / intake.frequencies, y = blockIdx.y, slot = i % intake.frequencies;
  float2 v{};
  if (y < intake.y_points) {
    const int frequency = intake.falling ? intake.frequencies - 1 - slot : slot;
    const Int64 sweep = intake.sweep(x, y);
    const float2 raw = scan[sweep + frequency];
    const float2 subtracted = background[intake.background_for(sweep) + frequency];
    if (!isfinite(raw.x * raw.x) || !isfinite(raw.y * raw.y)) *damaged = 1;
    const float weight = x_weights[x] * y_weights[y];
    v = times({(raw.x - subtracted.x) * weight,
               (raw.y - subtracted.y) * (intake.conjugate ? -weight : weight)},
              gains[frequency]);
  }
  out[y * count + i] = v;
}

// A block compensates `per_block` rows into shared memory, where a pair of threads solves each
// row's spline, and then evaluates them. Shared memory is [row, pitch], with an odd pitch.
extern "C" __global__ void migrate(const Stolt stolt, const float2* rows, const double* laterals,
                                   int count, int per_block, const float2* weights, float2* out) {
  extern __shared__ float2 splines[];
  const int n = stolt.frequencies, pitch = (n + 2) | 1, start = blockIdx.x * per_block;
  const int size = min(per_block, count - start);
  for (int i = threadIdx.x; i < size * n; i += blockDim.x) {
    const int row = i / n, frequency = i - row * n;
    const double square = depth_wavenumber_squared(stolt, laterals[start + row], frequency);
    splines[row * pitch + 1 + frequency] =
        times(rows[Int64(start) * n + i], wave(square, stolt.distance_m));
  }
  __syncthreads();
  if (threadIdx.x < 2 * size) {
    solve_spline(&splines[threadIdx.x / 2 * pitch + 1].x + threadIdx.x % 2, 2, n, pivots);
  }
  __syncthreads();
  // A warp takes a row, and each of its threads the depth wavenumbers that land in one bin.
  for (int row = threadIdx.x / 32; row < size; row += blockDim.x / 32) {
    const double lateral = laterals[start + row];
    int first, last;
    covered(stolt, lateral, first, last);
    const int first_bin = first % stolt.bins;
    for (int bin = threadIdx.x % 32; bin < stolt.bins; bin += 32) {
      float2 sum{};
      const int ahead = bin - first_bin + (bin < first_bin ? stolt.bins : 0);
      for (int q = first + ahead; q <= last; q += stolt.bins) {
        int cell;
        float t;
        locate(stolt, lateral, q, cell, t);
        const float u = 1 - t;
        // These are the four cubic B-splines, times 6.
        const float basis[] = {u * u * u, (3 * t - 6) * t * t + 4, (3 * u - 6) * u * u + 4,
                               t * t * t};
        float2 value{};
#pragma unroll
        for (int tap = 0; tap < 4; ++tap) {
          const float2 c = splines[row * pitch + cell + tap];
          value.x += c.x * basis[tap], value.y += c.y * basis[tap];
        }
        value = times(value, weights[q - stolt.first_q]);
        sum.x += value.x, sum.y += value.y;
      }
      out[Int64(start + row) * stolt.bins + bin] = sum;
    }
  }
}

// For too few frequencies to interpolate, sums each row's waves at each depth.
extern "C" __global__ void focus(Int64 count, const Stolt stolt, const float2* rows,
                                 const double* laterals, float2* out) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x, row = i / stolt.bins;
  if (i >= count) return;
  const double depth_m = stolt.first_depth_m + (i - row * stolt.bins) * stolt.depth_step_m;
  float2 sum{};
  for (int frequency = 0; frequency < stolt.frequencies; ++frequency) {
    const double square = depth_wavenumber_squared(stolt, laterals[row], frequency);
    const float2 v = times(rows[row * stolt.frequencies + frequency], wave(square, depth_m));
    sum.x += v.x, sum.y += v.y;
  }
  out[i] = sum;
}
