// The GPU's twins of cells.cc. The arrays are described in widelane/dvbt/cells.h.
#include "widelane/dvbt/cells.h"
#include "widelane/dvbt/pilots.h"

using namespace widelane;
using namespace widelane::dvbt;

constexpr int kWarpLanes = 32;

WIDELANE_SHARED Int64 thread_index() { return Int64(blockIdx.x) * blockDim.x + threadIdx.x; }

// A warp for each row. Its lanes share the carriers, and then add up their Products.
extern "C" __global__ void inspect_rows(Int64 count, Inspection plan, const Complex64* spectra,
                                        const int* watched, const float* reciprocals,
                                        const float* reliability, Complex64* pilots,
                                        float* products) {
  if (thread_index() >= count) return;
  constexpr int kValues = sizeof(Products) / sizeof(float);
  const int row = thread_index() / kWarpLanes, lane = threadIdx.x % kWarpLanes;
  const Products sums =
      inspect(plan, spectra, row, watched, reciprocals, reliability, pilots, lane, kWarpLanes);
  float values[kValues];
  memcpy(values, &sums, sizeof sums);
  for (int i = 0; i < kValues; ++i) {
    for (int half = kWarpLanes / 2; half; half /= 2) {
      values[i] += __shfl_xor_sync(~0u, values[i], half);
    }
    if (lane == 0) products[row * kValues + i] = values[i];
  }
}

// A thread for each value of the grid. Value j is scattered pilot j / 4 of pilot phase j % 4.
extern "C" __global__ void interpolate(Int64 grid_width, const Complex64* pilots,
                                       const int* sources, const Complex64* weights, float* grid) {
  const Int64 j = thread_index(), row = blockIdx.y;
  if (j >= grid_width) return;
  const Int64 pilot_width = grid_width / kPilotPhases;
  Complex64 sum = {0, 0};
  for (int i = 0; i < kTimeTaps; ++i) {
    const int tap = (row * kPilotPhases + j % kPilotPhases) * kTimeTaps + i;
    const Complex64 w = weights[tap], x = pilots[sources[tap] * pilot_width + j / kPilotPhases];
    sum = {sum.re + w.re * x.re - w.im * x.im, sum.im + w.re * x.im + w.im * x.re};
  }
  grid[2 * row * grid_width + j] = sum.re;
  grid[(2 * row + 1) * grid_width + j] = sum.im;
}

WIDELANE_SHARED float within(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

// The i of the level that is nearest to z.
WIDELANE_SHARED float level_index(const Demapping& plan, float z) {
  return rintf(within((fabsf(z) - plan.alpha) / 2, 0, plan.levels - 1));
}

WIDELANE_SHARED float nearest_level(const Demapping& plan, float z) {
  return copysignf(plan.alpha + 2 * level_index(plan, z), z);
}

// Writes the soft bits of one axis, and returns the nearest level. cells.cc derives the distances.
WIDELANE_SHARED float demap_axis(const Demapping& plan, float z, float weight, signed char* soft) {
  const auto put = [&](int bit, float distance) {
    const float value = within(distance * weight, -kLargestSoftBit, kLargestSoftBit);
    soft[2 * bit * plan.padded] = __float2int_rn(value);
  };
  const float size = fabsf(z), index = level_index(plan, z);
  const float inside = plan.levels - 1 - (size - plan.alpha);
  put(0, copysignf((plan.alpha + index) * (size - index), -z));
  if (plan.levels == 2) put(1, inside);
  if (plan.levels == 4) {
    put(1, 2 * inside - within(inside, -2, 2));
    put(2, 2 - fabsf(inside));
  }
  return copysignf(plan.alpha + 2 * index, z);
}

// A thread for each padded carrier of each job. `soft` is [row, bit of the cell, padded carrier],
// which deinterleave() puts in order.
extern "C" __global__ void demap(Int64 padded, Demapping plan,
                                 const Complex64* __restrict__ spectra,
                                 const float* __restrict__ grid,
                                 const Complex64* __restrict__ filter, const float* known,
                                 const float* gains, signed char* __restrict__ soft, float* sums,
                                 Complex64* cells) {
  const int k = thread_index(), job = blockIdx.y;
  if (k >= padded) return;
  const int first_row = first_row_of_job(job), end_row = min(first_row + kJobRows, plan.rows);
  const float sent = known[(plan.phase + job) % kPilotPhases * padded + k];
  const bool is_data = sent == 0, is_tps = sent == kTpsMark;
  float errors = 0, powers = 0;
  for (Int64 row = first_row; k < plan.carriers && row < end_row; row += kPilotPhases) {
    const Complex64 h = channel_at(plan, grid + 2 * row * plan.grid_width, filter, k);
    const Complex64 y = spectra[row * plan.carriers + k];
    const float power = h.re * h.re + h.im * h.im + kLeastPower, scale = 1 / (power * plan.unit);
    const float re = (y.re * h.re + y.im * h.im) * scale, im = (y.im * h.re - y.re * h.im) * scale;
    if (row == 0) cells[k] = {re, im};
    signed char* bits = soft + row * bits_per_cell(plan.levels) * padded + k;
    const float near_re = demap_axis(plan, re, power * gains[k], bits);
    const float near_im = demap_axis(plan, im, power * gains[k], bits + padded);
    const float error_re = is_tps ? 0 : re - (is_data ? near_re : sent);
    const float error_im = im - (is_data ? near_im : 0);
    errors += (error_re * error_re + error_im * error_im) * power;
    powers += power;
  }
  sums[2 * job * padded + k] = errors;
  sums[(2 * job + 1) * padded + k] = powers;
}

// A thread for each cell. Row i of `spectra` and of `out` belongs to row rows[i] of the grid.
extern "C" __global__ void residuals(Int64 carriers, Demapping plan, const int* rows,
                                     const Complex64* spectra, const float* grid,
                                     const Complex64* filter, const float* known,
                                     const float* reliability, Complex64* out) {
  const int k = thread_index();
  if (k >= carriers) return;
  const Int64 row = rows[blockIdx.y], cell = blockIdx.y * carriers + k;
  const Complex64 h = channel_at(plan, grid + 2 * row * plan.grid_width, filter, k);
  const Complex64 y = spectra[cell];
  const float scale = 1 / ((h.re * h.re + h.im * h.im + kLeastPower) * plan.unit);
  const float re = (y.re * h.re + y.im * h.im) * scale, im = (y.im * h.re - y.re * h.im) * scale;
  const float sent = known[(plan.phase + row) % kPilotPhases * plan.padded + k];
  const bool is_data = sent == 0, is_tps = sent == kTpsMark;
  const float error_re = is_tps ? 0 : re - (is_data ? nearest_level(plan, re) : sent);
  const float error_im = im - (is_data ? nearest_level(plan, im) : 0);
  const float weight = plan.unit * reliability[k];
  out[cell] = {(error_re * h.re - error_im * h.im) * weight,
               (error_im * h.re + error_re * h.im) * weight};
}

// A thread for each of a row's `count` coded bits. The rows of `soft` are `stride` apart.
extern "C" __global__ void deinterleave(Int64 count, const signed char* soft, int stride,
                                        const unsigned short* order, int phase, signed char* out) {
  const Int64 i = thread_index(), row = blockIdx.y;
  if (i >= count) return;
  const int source = order[(phase + row) % kPilotPhases * count + i];
  out[row * count + i] = soft[row * stride + source];
}
