// What the GPU's correlators need of all blocks of a batch, and no channel affects: running sums,
// statistics and inverses. track.cc explains the method.
#include "widelane/gnss/beams.h"
#include "widelane/gnss/gpu_tables.h"

using namespace widelane;
using namespace widelane::gnss;

// I or Q of a sample. A damaged value is counted, and read as zero.
__device__ __forceinline__ int repaired(short value, int&) { return value; }

__device__ __forceinline__ float repaired(float value, int& damaged) {
  if (fabsf(value) < kLargestSample) return value;
  ++damaged;
  return 0;
}

// Fills the tables. Grid (blocks, kGroups). In each round a thread sums kEach consecutive samples
// of one element, its `member` of the group, and then adds the sum of all that came before them.
template <class Sum, class Sample>
__device__ void running_sums(const Sample* samples, Int64 pitch, int length, float2* tables,
                             int* damaged_values) {
  constexpr int kEach = 8;
  __shared__ Sum totals[kWarps][kGroup][2];
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes, member = threadIdx.x % kGroup;
  const int element = blockIdx.y * kGroup + member;
  const Sample* row = samples + element * pitch + Int64(blockIdx.x) * length;
  float2* table = tables + table_at(blockIdx.x, element, length);
  if (threadIdx.x < kGroup) table[0] = {0, 0};
  Sum carry_x = 0, carry_y = 0;  // the sum of the earlier rounds
  int damaged = 0;
  for (int base = 0; base <= length; base += kThreads / kGroup * kEach) {
    const int first = base + threadIdx.x / kGroup * kEach;
    Sum x[kEach], y[kEach], sum_x = 0, sum_y = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const Sample v = element < ELEMENTS && first + i < length ? row[first + i] : Sample{0, 0};
      sum_x += repaired(v.x, damaged);
      sum_y += repaired(v.y, damaged);
      x[i] = sum_x;
      y[i] = sum_y;
    }
    // Add the sums of the warp's earlier lanes that have the same element.
    for (int step = kGroup; step < kLanes; step *= 2) {
      const Sum up_x = __shfl_up_sync(kAllLanes, sum_x, step);
      const Sum up_y = __shfl_up_sync(kAllLanes, sum_y, step);
      if (lane >= step) {
        sum_x += up_x;
        sum_y += up_y;
      }
    }
    if (lane >= kLanes - kGroup) {
      totals[warp][member][0] = sum_x;
      totals[warp][member][1] = sum_y;
    }
    __syncthreads();
    // Add those of the earlier warps and rounds.
    Sum before_x = sum_x - x[kEach - 1], before_y = sum_y - y[kEach - 1];
    for (int w = 0; w < kWarps; ++w) {
      if (w == warp) {
        before_x += carry_x;
        before_y += carry_y;
      }
      carry_x += totals[w][member][0];
      carry_y += totals[w][member][1];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (first + i > length) break;
      table[(first + i + 1) * kGroup] = {float(before_x + x[i]), float(before_y + y[i])};
    }
  }
  if (damaged) atomicAdd(damaged_values + blockIdx.x, damaged);
}

extern "C" __global__ __launch_bounds__(kThreads) void sum_sc16(const short2* samples, Int64 pitch,
                                                                int length, float2* tables,
                                                                int* damaged_values) {
  if (length <= kMostExactSamples) {
    running_sums<int>(samples, pitch, length, tables, damaged_values);
  } else {
    running_sums<float>(samples, pitch, length, tables, damaged_values);
  }
}

extern "C" __global__ __launch_bounds__(kThreads) void sum_fc32(const float2* samples, Int64 pitch,
                                                                int length, float2* tables,
                                                                int* damaged_values) {
  running_sums<float>(samples, pitch, length, tables, damaged_values);
}

// Each block's statistics, as channel.h lays them out. Grid (blocks, shapes). A warp sums one entry
// of the upper triangle at a time.
extern "C" __global__ __launch_bounds__(kThreads) void block_statistics(const Setup* setup,
                                                                        const float2* tables,
                                                                        int length,
                                                                        int* damaged_values,
                                                                        Complex128* statistics) {
  const int chips = sampled_chips(*setup, length), lane = threadIdx.x % kLanes;
  const float samples_per_chip = setup->samples_per_chip;
  const int shape = blockIdx.y, row = (kWindowBlocks - 1 + blockIdx.x) * setup->shapes + shape;
  Complex128* out = statistics + row * statistics_size(ELEMENTS);
  if (shape >= setup->live_shapes) {
    for (int i = threadIdx.x; i < statistics_size(ELEMENTS); i += kThreads) out[i] = {0, 0};
    return;
  }
  const bool is_boc = setup->is_boc || shape > 0;
  const auto chip_sum = [&](int element, int index) {
    const float chip = sampled_chip_start(index, setup->chip_step, is_boc);
    const float2* table = tables + table_at(blockIdx.x, element, length);
    const float2 mean = block_mean(table, length);
    const float2 from = interpolate(table, chip * samples_per_chip, mean);
    const float2 to = interpolate(table, fminf((chip + 1) * samples_per_chip, length), mean);
    if (!is_boc) return Complex128{to.x - from.x, to.y - from.y};
    const float2 middle = interpolate(table, (chip + 0.5f) * samples_per_chip, mean);
    return Complex128{(middle.x - from.x) - (to.x - middle.x),
                      (middle.y - from.y) - (to.y - middle.y)};
  };
  bool has_signal = false;
  for (int entry = threadIdx.x / kLanes; entry < kMatrix; entry += kWarps) {
    const int i = entry / ELEMENTS, j = entry % ELEMENTS;
    if (j < i) continue;
    Complex128 sum{0, 0};
    for (int chip = lane; chip < chips; chip += kLanes) {
      sum = sum + chip_sum(i, chip) * conj(chip_sum(j, chip));
    }
    for (int step = kLanes / 2; step; step /= 2) {
      sum.re += __shfl_xor_sync(kAllLanes, sum.re, step);
      sum.im += __shfl_xor_sync(kAllLanes, sum.im, step);
    }
    if (i == j) {
      sum.im = 0;
      has_signal |= sum.re > 0;
    }
    if (lane == 0) {
      out[entry] = sum;
      out[j * ELEMENTS + i] = conj(sum);
    }
  }
  has_signal = __syncthreads_or(has_signal);
  if (threadIdx.x == 0) {
    out[kMatrix] = {has_signal ? double(chips) : 0, 0};
    if (shape > 0) return;
    out[kMatrix].im = damaged_values[blockIdx.x];
    damaged_values[blockIdx.x] = 0;  // for the next batch
  }
}

// Grid (blocks, live shapes), of one thread each. `solutions` is
// [block][shape][without and with nulls][covariance, inverse][kMatrix].
extern "C" __global__ void solve_blocks(const Setup* setup, const Complex128* statistics,
                                        Complex128* solutions) {
  const int row = blockIdx.x * setup->shapes + blockIdx.y;
  const int history_rows = (kWindowBlocks - 1) * setup->shapes;
  Complex128* out = solutions + size_t(row) * 4 * kMatrix;
  solve_window(*setup, statistics + (history_rows + row) * statistics_size(ELEMENTS), ELEMENTS, out,
               out + kMatrix);
  if (!setup->null_count) return;
  for (int i = 0; i < 2 * kMatrix; ++i) out[2 * kMatrix + i] = out[i];
  add_nulls(*setup, ELEMENTS, out + 2 * kMatrix, out + 3 * kMatrix);
}
