// The space-time filter on the GPU: statistics, weights and the filter itself, for all the blocks
// of a batch at once. SC16 is set when this file is compiled.
#include "widelane/gnss/spacetime.h"

#ifndef SC16
#define SC16 1
#endif

using namespace widelane;
using namespace widelane::gnss;

constexpr int kThreads = 512;
constexpr int kLanes = 32;  // of a warp
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kOutputs = 4;  // filtered by one thread, so that each load serves them all
static_assert(kSegment == kLanes, "a warp measures a segment");

// repaired() gives I or Q at a full scale of one. A damaged value is counted, and read as zero.
#if SC16
using Sample = short2;
__device__ __forceinline__ float repaired(short value, int&) {
  return value * (1.f / kSc16FullScale);
}
#else
using Sample = float2;
__device__ __forceinline__ float repaired(float value, int& damaged) {
  if (fabsf(value) < kLargestSample) return value;
  ++damaged;
  return 0;
}
#endif

__device__ __forceinline__ float2 value_of(Sample sample, int& damaged) {
  return {repaired(sample.x, damaged), repaired(sample.y, damaged)};
}

__device__ __forceinline__ float2 value_of(Sample sample) {
  int damaged = 0;
  return value_of(sample, damaged);
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int step = kLanes / 2; step; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

// The Team of spacetime.h that is all the threads of a thread block.
struct Together {
  template <class Body>
  __device__ void each(int rows, int columns, const Body& body) const {
    for (int i = threadIdx.x; i < rows * columns; i += kThreads) body(i / columns, i % columns);
    __syncthreads();
  }
  template <class Term>
  __device__ double sum(int count, const Term& term) const {
    double part = 0;
    for (int i = threadIdx.x; i < count; i += kThreads) part += term(i);
    return total(part);
  }
  // The sum of every thread's `part`.
  __device__ double total(double part) const {
    __shared__ double warps[kThreads / kLanes];
    part = warp_sum(part);
    if (threadIdx.x % kLanes == 0) warps[threadIdx.x / kLanes] = part;
    __syncthreads();
    double all = 0;
    for (double warp : warps) all += warp;
    __syncthreads();
    return all;
  }
};

// Chooses the segments to keep, and takes their means and their statistics. Grid (blocks).
// `all_kept` is [block][segment], `means` [block][element], and `all_snapshots`
// [block][dimension][kSnapshots].
extern "C" __global__ __launch_bounds__(kThreads) void survey(
    const __grid_constant__ FilterSetup setup, const Sample* samples, Int64 pitch, int length,
    unsigned char* all_kept, float2* means, float2* all_snapshots, Complex128* all_statistics) {
  __shared__ float powers[kMaxBlockSamples / kSegment];
  const Together team;
  const int n = setup.elements, taps = setup.taps, dims = n * taps, lane = threadIdx.x % kLanes;
  const int segments = segment_count(length);
  samples += Int64(blockIdx.x) * length;
  means += blockIdx.x * n;
  unsigned char* kept = all_kept + blockIdx.x * segments;
  float2* snapshots = all_snapshots + size_t(blockIdx.x) * dims * kSnapshots;
  Complex128* statistics =
      all_statistics + size_t(kWindowBlocks - 1 + blockIdx.x) * filter_statistics_size(dims);

  // Each segment's power, which decides whether it is kept.
  int damaged = 0;
  for (int i = threadIdx.x; i < segments * kSegment; i += kThreads) {
    float sum = 0;
    for (int e = 0; e < n && i < length; ++e) {
      const float2 v = value_of(samples[e * pitch + i], damaged);
      sum += v.x * v.x + v.y * v.y;
    }
    sum = warp_sum(sum);
    if (lane == 0) powers[i / kSegment] = sum;
  }
  const double all_damaged = team.total(damaged);
  const int count = choose_segments(team, setup.blanking, powers, length, kept);

  // Each element's mean over the samples that are kept.
  for (int e = 0; e < n; ++e) {
    float2 sum{0, 0};
    for (int i = threadIdx.x; i < length; i += kThreads) {
      const float2 v = value_of(samples[e * pitch + i]);
      if (kept[i / kSegment]) {
        sum.x += v.x;
        sum.y += v.y;
      }
    }
    const double re = team.total(sum.x), im = team.total(sum.y);
    if (threadIdx.x == 0) means[e] = {float(re / max(count, 1)), float(im / max(count, 1))};
  }

  // The snapshots, with zeros for those that are not kept. A chip-long sum slides from tap to tap,
  // and is whole once it has reached tap 0.
  const int step = snapshot_stride(setup, length);
  const double used =
      team.sum(kSnapshots, [&](int s) { return snapshot_is_kept(setup, kept, s * step, length); });
  team.each(n, kSnapshots, [&](int e, int s) {
    const bool wanted = snapshot_is_kept(setup, kept, s * step, length);
    const Sample* x = samples + e * pitch + s * step;
    double re = -double(means[e].x) * setup.chip_samples;
    double im = -double(means[e].y) * setup.chip_samples;
    for (int i = 0; i < setup.chip_samples + taps - 1; ++i) {
      const int k = i - setup.chip_samples + 1;
      if (wanted) {
        const float2 in = value_of(x[i]), out = k > 0 ? value_of(x[k - 1]) : float2{0, 0};
        re += double(in.x) - out.x;
        im += double(in.y) - out.y;
      }
      if (k < 0) continue;
      snapshots[(e * taps + k) * kSnapshots + s] =
          wanted ? float2{float(re), float(im)} : float2{0, 0};
    }
  });

  // Their products. A warp sums one entry of the upper triangle at a time.
  for (int entry = threadIdx.x / kLanes; entry < dims * dims; entry += kThreads / kLanes) {
    const int i = entry / dims, j = entry % dims;
    if (j < i) continue;
    Complex128 sum{0, 0};
#pragma unroll 8
    for (int s = lane; s < kSnapshots; s += kLanes) {
      const float2 a = snapshots[i * kSnapshots + s], b = snapshots[j * kSnapshots + s];
      sum = sum + Complex128{a.x, a.y} * Complex128{b.x, -b.y};
    }
    sum = {warp_sum(sum.re), i == j ? 0 : warp_sum(sum.im)};
    if (lane == 0) {
      statistics[entry] = sum;
      statistics[j * dims + i] = conj(sum);
    }
  }
  if (threadIdx.x == 0) write_counts(statistics, dims, used, all_damaged, length, count);
}

// Each block's filter, as [block][output][dimension]. Grid (blocks).
extern "C" __global__ __launch_bounds__(kThreads) void solve(
    const __grid_constant__ FilterSetup setup, const Complex128* statistics, Complex128* work,
    Complex64* filters) {
  const int n = setup.elements, dims = n * setup.taps;
  const size_t block = blockIdx.x;
  solve_filter(Together(), setup,
               statistics + (kWindowBlocks - 1 + block) * filter_statistics_size(dims),
               work + block * filter_work_size(n, dims), filters + block * n * dims);
}

// Filters one sample in each thread. Grid (tiles of a block, blocks, groups of kOutputs).
extern "C" __global__ __launch_bounds__(kThreads) void apply(
    const __grid_constant__ FilterSetup setup, const Sample* samples, Int64 pitch, int length,
    const float2* history, const unsigned char* kept, const float2* means, const float2* filters,
    float2* out) {
  __shared__ float2 weights[kMaxDimensions][kOutputs];
  const int n = setup.elements, taps = setup.taps, dims = n * taps, block = blockIdx.y;
  Together().each(kOutputs, dims, [&](int o, int j) {
    const int output = kOutputs * blockIdx.z + o;
    weights[j][o] = output < n ? filters[(size_t(block) * n + output) * dims + j] : float2{0, 0};
  });
  const int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= length) return;
  const Int64 at = Int64(block) * length + i;
  float2 sums[kOutputs] = {};
  const bool is_kept = kept[block * segment_count(length) + i / kSegment];  // or it stays zero
  for (int e = 0; e < n && is_kept; ++e) {
    const float2 mean = means[block * n + e];
    for (int k = 0; k < taps; ++k) {
      const Int64 from = at - (taps - 1) + k;
      float2 v =
          from < 0 ? history[(e + 1) * kMaxTaps + from] : value_of(samples[e * pitch + from]);
      v.x -= mean.x;
      v.y -= mean.y;
#pragma unroll
      for (int o = 0; o < kOutputs; ++o) {
        const float2 w = weights[e * taps + k][o];
        sums[o].x += w.x * v.x - w.y * v.y;
        sums[o].y += w.x * v.y + w.y * v.x;
      }
    }
  }
#pragma unroll
  for (int o = 0; o < kOutputs; ++o) {
    if (kOutputs * blockIdx.z + o < n) out[(kOutputs * blockIdx.z + o) * pitch + at] = sums[o];
  }
}

// Keeps the last samples for the next batch's taps. Grid (elements), with kMaxTaps threads. Only a
// recording's last batch can be shorter than that.
extern "C" __global__ void remember(const Sample* samples, Int64 pitch, Int64 count,
                                    float2* history) {
  const Int64 from = count - kMaxTaps + threadIdx.x;
  if (from < 0) return;
  history[blockIdx.x * kMaxTaps + threadIdx.x] = value_of(samples[blockIdx.x * pitch + from]);
}
