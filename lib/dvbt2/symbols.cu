// The small steps on a frame's samples and pilots. On the CPU, NumPy does them: see front.py and
// pilots.py in widelane/dvbt2/symbols.
#include "widelane/portable.h"

using namespace widelane;

constexpr int kThreads = 256;  // of a block, as launch() makes them

__device__ __forceinline__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The energy of each run of `length` samples.
extern "C" __global__ void run_energies(Int64 runs, const Complex64* __restrict__ samples,
                                        int length, float* energies) {
  const Int64 run = thread_index();
  if (run >= runs) return;
  float sum = 0;
  for (int n = 0; n < length; ++n) sum += power(samples[run * length + n]);
  energies[run] = sum;
}

// Of `count` values that lie `step` apart, the one that would have the place `rank` if sorted.
extern "C" __global__ void ranked(Int64 count, const float* __restrict__ values, int step, int rank,
                                  float* found) {
  const int own = thread_index();
  if (own >= count) return;
  int before = 0;
  for (int n = 0; n < count; ++n) {
    const float a = values[n * step], b = values[own * step];
    before += a < b || (a == b && n < own);
  }
  if (before == rank) *found = values[own * step];
}

// Zeroes each sample whose own run, or the other run nearest to it, is a burst.
extern "C" __global__ void zero_bursts(Int64 count, const float* __restrict__ energies, int length,
                                       const float* usual, float factor, Complex64* samples) {
  const int n = thread_index();
  if (n >= count) return;
  const int earlier = max(n - length / 2, 0) / length;
  const int later = min(n + length / 2, int(count) - 1) / length;
  if (greaterf(energies[earlier], energies[later]) > factor * *usual) samples[n] = {0, 0};
}

// Which carriers of a frame's arrays [symbol, carrier] make up a PilotGrid's columns.
struct Grid {
  int carriers, offset, spacing, columns;
};

// With a row of the grid for each symbol. `sources` and `weights` are [2, symbol, column].
extern "C" __global__ void grid_response(Int64 columns, const Grid grid,
                                         const Complex64* __restrict__ spectra,
                                         const int* __restrict__ sources,
                                         const float* __restrict__ weights,
                                         const float* __restrict__ phases_rad, float slope_step_rad,
                                         Complex64* response) {
  const int column = thread_index(), symbol = blockIdx.y;
  if (column >= columns) return;
  const int carrier = grid.offset + column * grid.spacing;
  const float step_rad = slope_step_rad * (carrier - grid.carriers / 2);
  Complex64 sum = {0, 0};
  for (int side = 0; side < 2; ++side) {
    const int at = (side * gridDim.y + symbol) * grid.columns + column;
    const int from = sources[at] / grid.columns;
    Complex64 turn;
    sincosf(phases_rad[symbol] - phases_rad[from] + (symbol - from) * step_rad, &turn.im, &turn.re);
    sum = sum + spectra[from * grid.carriers + carrier] * turn * weights[at];
  }
  response[symbol * grid.columns + column] = sum;
}

// With one block for each symbol. `sent` [symbol, column] is 0 where there is no pilot.
extern "C" __global__ void error_energies(Int64, const Grid grid,
                                          const Complex64* __restrict__ spectra,
                                          const Complex64* __restrict__ response,
                                          const float* __restrict__ sent, float* energies) {
  __shared__ float sums[kThreads];
  const int symbol = blockIdx.y;
  float sum = 0;
  for (int column = threadIdx.x; column < grid.columns; column += kThreads) {
    const int at = symbol * grid.carriers + grid.offset + column * grid.spacing;
    const float pilot = sent[symbol * grid.columns + column];
    if (pilot != 0) sum += power(spectra[at] - response[at] * pilot);
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int n = 1; n < kThreads; ++n) sum += sums[n];
  energies[symbol] = sum;
}
