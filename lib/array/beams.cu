// Covariance and beamforming of raw samples on the GPU. Samples lie as [element][count].
#include "widelane/portable.h"

using namespace widelane;

constexpr int kWarpThreads = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

// One sample at a full scale of one. A float that is NaN or too large to be a sample counts as 0.
__device__ __forceinline__ float2 load(const void* samples, int sc16, Int64 index) {
  if (sc16) {
    const short2 v = static_cast<const short2*>(samples)[index];
    return {v.x / kSc16FullScale, v.y / kSc16FullScale};
  }
  const float2 v = static_cast<const float2*>(samples)[index];
  return {fabsf(v.x) < kLargestSample ? v.x : 0, fabsf(v.y) < kLargestSample ? v.y : 0};
}

// Sums x x^H. The grid is (slices, elements, elements), with one warp in each block, and `sums` is
// [slice][element][element].
extern "C" __global__ void covariance(const void* samples, int sc16, Int64 count,
                                      Complex128* sums) {
  Complex128 sum{0, 0};
  for (Int64 n = blockIdx.x * kWarpThreads + threadIdx.x; n < count;
       n += gridDim.x * kWarpThreads) {
    const float2 x = load(samples, sc16, blockIdx.y * count + n);
    const float2 y = load(samples, sc16, blockIdx.z * count + n);
    sum = sum + Complex128{x.x, x.y} * Complex128{y.x, -y.y};
  }
  for (int step = kWarpThreads / 2; step > 0; step /= 2) {
    sum.re += __shfl_xor_sync(kWholeWarp, sum.re, step);
    sum.im += __shfl_xor_sync(kWholeWarp, sum.im, step);
  }
  if (threadIdx.x == 0) sums[(blockIdx.x * gridDim.y + blockIdx.y) * gridDim.z + blockIdx.z] = sum;
}

// beams[b][n] = weights[b]^H x[n]. Each thread forms one sample, and blockIdx.y is the beam.
extern "C" __global__ void beamform(const void* samples, int sc16, Int64 count, int elements,
                                    const float2* weights, float2* beams) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n >= count) return;
  float2 sum{0, 0};
  for (int i = 0; i < elements; ++i) {
    const float2 x = load(samples, sc16, i * count + n), w = weights[blockIdx.y * elements + i];
    sum.x += w.x * x.x + w.y * x.y;
    sum.y += w.x * x.y - w.y * x.x;
  }
  beams[blockIdx.y * count + n] = sum;
}
