// As weigh_pilots() in interpolate.h, with a row of the grid for each symbol.
#include "widelane/portable.h"

using namespace widelane;

// Fills `count` of a symbol's `carriers` from `first_out` on, by its `held` pilots from `first` on.
extern "C" __global__ void weigh_pilots(Int64 count, const Complex64* __restrict__ pilots,
                                        const Complex64* __restrict__ weights, Complex64* out,
                                        int held, int first, int step, int taps, int columns,
                                        int carriers, int first_out) {
  const int n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n >= count) return;
  const Complex64* own = pilots + blockIdx.y * held + first + n / columns * step;
  Complex64 sum = {0, 0};
  for (int tap = 0; tap < taps; ++tap) {
    const Complex64 a = own[tap], b = weights[tap * columns + n % columns];
    sum = {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
  }
  out[blockIdx.y * carriers + first_out + n] = sum;
}
