// The GPU's twin of bursts.cc.
#include "widelane/dvbt/bursts.h"

using namespace widelane;
using namespace widelane::dvbt;

// One block of `threads` threads for each row.
extern "C" __global__ void screen(Int64 threads, BurstTest test, const float4* __restrict__ windows,
                                  int blocks, float* energies, unsigned char* hit) {
  constexpr int kQuads = kBurstBlock / 2;  // a float4 holds two samples
  constexpr int kWarp = 32;
  __shared__ float energy[kMostBlocks], totals[kWarp];
  const Int64 row = blockIdx.y;

  // The energy of each block, and their mean.
  float total = 0;
  for (int b = threadIdx.x; b < blocks; b += threads) {
    float sum = 0;
    for (int i = 0; i < kQuads; ++i) {
      const float4 v = windows[(row * blocks + b) * kQuads + i];
      sum += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    energies[row * blocks + b] = energy[b] = sum;
    total += sum;
  }
  for (int half = kWarp / 2; half; half /= 2) total += __shfl_xor_sync(~0u, total, half);
  if (threadIdx.x % kWarp == 0) totals[threadIdx.x / kWarp] = total;
  __syncthreads();
  float mean = 0;
  for (int warp = 0; warp < threads / kWarp; ++warp) mean += totals[warp] / blocks;

  // The runs that start at each block. A longer run goes on from the shorter's sum.
  bool found = false;
  for (int b = threadIdx.x; b < blocks; b += threads) {
    float sum = 0;
    int length = 0;
    for (int scale = 0; scale < kBurstScales; ++scale) {
      for (; length < test.blocks[scale]; ++length) {
        if (b + length < blocks) sum += energy[b + length];
      }
      if (sum > test.limits[scale] * length * mean) found = true;
    }
  }
  found = __syncthreads_or(found);
  if (threadIdx.x == 0) hit[row] = found;
}
