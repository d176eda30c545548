// The steps on either side of the acquisition's FFTs, on the GPU; a thread an output.
#include "widelane/portable.h"

using namespace widelane;

__device__ __forceinline__ float2 turned_back(float2 x, float cycles) {
  float sine, cosine;
  sincospif(2 * cycles, &sine, &cosine);
  return {x.x * cosine + x.y * sine, x.y * cosine - x.x * sine};
}

// Wipes a carrier of so many `cycles` a period off `size` cells. A row of the grid is a Doppler.
extern "C" __global__ void remove_carrier(Int64 size, const float2* cells, const double* cycles,
                                          int length, float2* out) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= size) return;
  out[blockIdx.y * size + i] =
      turned_back(cells[i], float(cycles[blockIdx.y]) / length * (i % length));
}

// Delays each period's spectrum by what the code has gained since the first, as SpectraJob does.
extern "C" __global__ void remove_drift(Int64 size, const double* cycles, double carrier_cycles,
                                        int periods, int length, float2* spectra) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const int k = i % length, period = i / length % periods;
  const float code_gain = float(cycles[blockIdx.y]) / float(carrier_cycles);
  float2& value = spectra[blockIdx.y * size + i];
  value = turned_back(value, code_gain * period * (k < length / 2 ? k : k - length));
}

// out[c][i] = spectra[i] codes[c][i % length], for `size` values of spectra.
extern "C" __global__ void multiply_rows(Int64 size, const float2* spectra, const float2* codes,
                                         int length, int code_count, float2* out) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const float2 x = spectra[i];
  const float2* code = codes + i % length;
  for (int c = 0; c < code_count; ++c, code += length) {
    out[c * size + i] = {x.x * code->x - x.y * code->y, x.x * code->y + x.y * code->x};
  }
}

// sums[g][k] = sum over r of |values[g][r][k]|^2, for `size` values of sums.
extern "C" __global__ void sum_power(Int64 size, const float2* values, int rows, int length,
                                     float* sums) {
  const Int64 i = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const Int64 group = i / length, lag = i % length;
  const float2* at = values + group * rows * length + lag;
  float sum = 0;
#pragma unroll 4
  for (int r = 0; r < rows; ++r, at += length) sum += at->x * at->x + at->y * at->y;
  sums[i] = sum;
}
