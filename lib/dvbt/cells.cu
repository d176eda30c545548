#include "widelane/dvbt/cells.h"
#include "widelane/dvbt/pilots.h"

using namespace widelane;
using namespace widelane::dvbt;

WIDELANE_SHARED Int64 thread_index() { return Int64(blockIdx.x) * blockDim.x + threadIdx.x; }

// A warp for each row.
extern "C" __global__ void inspect_rows(Int64 count, Inspection plan, const Complex64* spectra,
                                        const int* watched, const float* reference,
                                        const float* trust, Complex64* pilots, float* products) {
  if (thread_index() >= count) return;
  constexpr int kValues = sizeof(Products) / sizeof(float);
  const int row = thread_index() / 32, lane = threadIdx.x % 32;
  const Products sums = inspect(plan, spectra, row, watched, reference, trust, pilots, lane, 32);
  float values[kValues];
  memcpy(values, &sums, sizeof sums);
  for (int i = 0; i < kValues; ++i) {
    for (int half = 16; half; half /= 2) values[i] += __shfl_xor_sync(~0u, values[i], half);
    if (lane == 0) products[row * kValues + i] = values[i];
  }
}

extern "C" __global__ void interpolate(Int64 grid_width, const Complex64* pilots,
                                       const int* sources, const Complex64* weights, float* grid) {
  const Int64 j = thread_index(), row = blockIdx.y;
  if (j >= grid_width) return;
  Complex64 sum = {0, 0};
  for (int i = 0; i < 4; ++i) {
    const int t = 16 * row + j % 4 * 4 + i;
    const Complex64 w = weights[t], x = pilots[sources[t] * (grid_width / 4) + j / 4];
    sum = {sum.re + w.re * x.re - w.im * x.im, sum.im + w.re * x.im + w.im * x.re};
  }
  grid[2 * row * grid_width + j] = sum.re;
  grid[(2 * row + 1) * grid_width + j] = sum.im;
}

WIDELANE_SHARED float within(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

WIDELANE_SHARED float demap_axis(const Demapping& plan, float z, float weight, signed char* soft) {
  const auto put = [&](int bit, float distance) {
    soft[2 * bit * plan.padded] = __float2int_rn(within(distance * weight, -127, 127));
  };
  const float x = fabsf(z), steps = rintf(within((x - plan.alpha) / 2, 0, plan.levels - 1));
  const float inside = plan.levels - 1 - (x - plan.alpha);
  put(0, copysignf((plan.alpha + steps) * (x - steps), -z));
  if (plan.levels == 2) put(1, inside);
  if (plan.levels == 4) {
    put(1, 2 * inside - within(inside, -2, 2));
    put(2, 2 - fabsf(inside));
  }
  return copysignf(plan.alpha + 2 * steps, z);
}

extern "C" __global__ void demap(Int64 padded, Demapping plan,
                                 const Complex64* __restrict__ spectra,
                                 const float* __restrict__ grid,
                                 const Complex64* __restrict__ filter, const float* known,
                                 const float* gains, signed char* __restrict__ soft, float* sums,
                                 Complex64* cells) {
  const int k = thread_index(), job = blockIdx.y, first = job / 4 * kJobRows + job % 4;
  if (k >= padded) return;
  const float sent = known[(plan.phase + job) % 4 * padded + k];
  float errors = 0, powers = 0;
  for (Int64 row = first; k < plan.carriers && row < min(first + kJobRows, plan.rows); row += 4) {
    const Complex64 h = channel_at(plan, grid + 2 * row * plan.grid_width, filter, k);
    const Complex64 y = spectra[row * plan.carriers + k];
    const float power = h.re * h.re + h.im * h.im + kLeastPower, scale = 1 / (power * plan.unit);
    const float re = (y.re * h.re + y.im * h.im) * scale, im = (y.im * h.re - y.re * h.im) * scale;
    if (row == 0) cells[k] = {re, im};
    signed char* bits = soft + row * bits_per_cell(plan.levels) * padded + k;
    const float near_re = demap_axis(plan, re, power * gains[k], bits);
    const float near_im = demap_axis(plan, im, power * gains[k], bits + padded);
    const float error_re = sent == kTpsMark ? 0 : re - (sent == 0 ? near_re : sent);
    const float error_im = im - (sent == 0 ? near_im : 0);
    errors += (error_re * error_re + error_im * error_im) * power;
    powers += power;
  }
  sums[2 * job * padded + k] = errors;
  sums[(2 * job + 1) * padded + k] = powers;
}

WIDELANE_SHARED float nearest(const Demapping& plan, float z) {
  const float steps = rintf(within((fabsf(z) - plan.alpha) / 2, 0, plan.levels - 1));
  return copysignf(plan.alpha + 2 * steps, z);
}

// Row i of `spectra` and of `errors` belongs to row rows[i] of the grid.
extern "C" __global__ void misfit(Int64 carriers, Demapping plan, const int* rows,
                                  const Complex64* spectra, const float* grid,
                                  const Complex64* filter, const float* known, const float* trust,
                                  Complex64* errors) {
  const int k = thread_index();
  if (k >= carriers) return;
  const Int64 row = rows[blockIdx.y], cell = blockIdx.y * carriers + k;
  const Complex64 h = channel_at(plan, grid + 2 * row * plan.grid_width, filter, k);
  const Complex64 y = spectra[cell];
  const float scale = 1 / ((h.re * h.re + h.im * h.im + kLeastPower) * plan.unit);
  const float re = (y.re * h.re + y.im * h.im) * scale, im = (y.im * h.re - y.re * h.im) * scale;
  const float sent = known[(plan.phase + row) % 4 * plan.padded + k], weight = plan.unit * trust[k];
  const float off_re = sent == kTpsMark ? 0 : re - (sent == 0 ? nearest(plan, re) : sent);
  const float off_im = im - (sent == 0 ? nearest(plan, im) : 0);
  errors[cell] = {(off_re * h.re - off_im * h.im) * weight,
                  (off_im * h.re + off_re * h.im) * weight};
}

extern "C" __global__ void deinterleave(Int64 count, const signed char* soft, int stride,
                                        const unsigned short* order, int phase, signed char* out) {
  const Int64 i = thread_index(), row = blockIdx.y;
  if (i < count) out[row * count + i] = soft[row * stride + order[(phase + row) % 4 * count + i]];
}
