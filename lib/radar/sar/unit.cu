// Finds the value that 1 stands for in the half-precision subaperture images, such that no sum of
// the pulses overflows.
#include "widelane/portable.h"

using widelane::Int64;

constexpr int kEach = 16;
constexpr int kStride = 4;  // profiles have seven bins or more to a resolution cell
// The largest sum becomes a quarter of half precision's 65504, which allows for the peaks between
// the bins that are looked at.
constexpr float kLargestSum = 16384;

// `count` threads each look at kEach bins. `unit` starts at a tiny positive value.
extern "C" __global__ void find_unit(Int64 count, const float2* profiles, Int64 bins, float pulses,
                                     float* unit) {
  const Int64 thread = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  float most = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const Int64 at = (thread + i * count) * kStride;
    if (at < bins) most = fmaxf(most, fabsf(profiles[at].x) + fabsf(profiles[at].y));
  }
  for (int lane = 16; lane; lane /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, lane));
  most *= pulses / kLargestSum;
  // Positive floats are in the order of their bits.
  if (threadIdx.x % 32 == 0 && most > *unit) atomicMax((int*)unit, __float_as_int(most));
}
