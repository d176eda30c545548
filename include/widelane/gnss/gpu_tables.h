// How the running sums lie on the GPU, where sums.cu writes them and track.cu reads them. ELEMENTS
// and THREADS are set when those are compiled.
#pragma once

#include "widelane/portable.h"

namespace widelane::gnss {

constexpr int kGroup = ELEMENTS >= 3 ? 4 : ELEMENTS;  // elements that share a memory sector
constexpr int kGroups = (ELEMENTS + kGroup - 1) / kGroup;
constexpr int kMatrix = ELEMENTS * ELEMENTS;
constexpr int kLanes = 32;  // of a warp
constexpr int kThreads = THREADS, kWarps = kThreads / kLanes;
constexpr unsigned kAllLanes = 0xffffffffu;

// Running sums lie as [block][group][length + 2][kGroup].
__device__ __forceinline__ size_t table_at(int block, int element, int length) {
  return (size_t(block) * kGroups + element / kGroup) * (length + 2) * kGroup + element % kGroup;
}

// The running sum at a position, less that of the block's mean.
__device__ __forceinline__ float2 interpolate(const float2* table, float position, float2 mean) {
  const int whole = int(position);
  const float fraction = position - whole;
  const float2 below = __ldg(table + whole * kGroup), above = __ldg(table + (whole + 1) * kGroup);
  return {fmaf(fraction, above.x - below.x, fmaf(-position, mean.x, below.x)),
          fmaf(fraction, above.y - below.y, fmaf(-position, mean.y, below.y))};
}

__device__ __forceinline__ float2 block_mean(const float2* table, int length) {
  const float2 total = __ldg(table + length * kGroup);
  return {total.x / length, total.y / length};
}

}  // namespace widelane::gnss
