// A Stockham FFT in shared memory, with the steps either side of it in the same launch.
//
// It is compiled for a power-of-two SIZE. Each thread holds POINTS values, and each block ROWS
// symbols. Thread t starts and ends with values t, t + kThreads, ..., so global access coalesces.
// Three more defines are 0 or 1: INVERSE for the direction, WEIGH if the input has weights, and MAP
// if the carriers are not simply all the bins in order.
#include "widelane/portable.h"

using widelane::Int64;

constexpr int kThreads = SIZE / POINTS;
// The blocks on a multiprocessor, which has 65536 registers. This holds a thread to four registers
// a value, so that some blocks load while others compute.
constexpr int kBlocks = 16384 / (SIZE * ROWS) < 8 ? 16384 / (SIZE * ROWS) : 8;

WIDELANE_SHARED float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

// exp(-2 pi j cycles)
WIDELANE_SHARED float2 turn(float cycles) {
  float2 phasor;
  sincospif(-2 * cycles, &phasor.y, &phasor.x);
  return phasor;
}

// a exp(-2 pi j k / 32), for a constant k under 16.
WIDELANE_SHARED float2 turned(float2 a, int k) {
  // cos(2 pi k / 32), from 0 to a quarter turn.
  constexpr float kCosine[9] = {1,
                                0.98078528040f,
                                0.92387953251f,
                                0.83146961230f,
                                0.70710678119f,
                                0.55557023302f,
                                0.38268343237f,
                                0.19509032202f,
                                0};
  if (k >= 8) {  // a quarter turn needs no multiplication
    a = {a.y, -a.x};
    k -= 8;
  }
  return k ? times(a, {kCosine[k], -kCosine[8 - k]}) : a;
}

// A DFT in registers, from in[0], in[stride], ... to out[0], out[1], ...
template <int kSize>
WIDELANE_SHARED void dft(const float2* in, int stride, float2* out) {
  if constexpr (kSize == 1) {
    out[0] = in[0];
  } else {
    dft<kSize / 2>(in, 2 * stride, out);
    dft<kSize / 2>(in + stride, 2 * stride, out + kSize / 2);
#pragma unroll
    for (int k = 0; k < kSize / 2; ++k) {
      const float2 even = out[k], odd = turned(out[k + kSize / 2], k * 32 / kSize);
      out[k] = {even.x + odd.x, even.y + odd.y};
      out[k + kSize / 2] = {even.x - odd.x, even.y - odd.y};
    }
  }
}

// Keeps the first pass's strided writes out of each other's banks.
WIDELANE_SHARED int padded(int index) { return index + index / POINTS; }

// Joins transforms of length kDone into longer ones, until they have the full size.
template <int kDone>
WIDELANE_SHARED void passes(float2* values, float2* shared) {
  constexpr int kRadix = SIZE / kDone < POINTS ? SIZE / kDone : POINTS;
  constexpr int kEach = POINTS / kRadix;  // butterflies for each thread
  constexpr bool kLast = kDone * kRadix == SIZE;
  // Shared memory is about to be overwritten, so all threads must have read the last pass.
  if (kDone > 1 && !kLast) __syncthreads();
#pragma unroll
  for (int b = 0; b < kEach; ++b) {
    const int butterfly = threadIdx.x + b * kThreads, k = butterfly % kDone;
    float2 work[kRadix];
    if (kDone > 1) {
      // The twiddle factors are powers of the first, each made from two smaller ones.
      work[1] = turn(k * (1.f / (kDone * kRadix)));
#pragma unroll
      for (int r = 1; r < kRadix; ++r) {
        if (r > 1) work[r] = times(work[r / 2], work[r - r / 2]);
        values[b + r * kEach] = times(values[b + r * kEach], work[r]);
      }
    }
    dft<kRadix>(values + b, kEach, work);
#pragma unroll
    for (int r = 0; r < kRadix; ++r) {
      if (kLast) {
        values[b + r * kEach] = work[r];
      } else {
        shared[padded((butterfly - k) * kRadix + k + r * kDone)] = work[r];
      }
    }
  }
  if constexpr (!kLast) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < POINTS; ++i) values[i] = shared[padded(threadIdx.x + i * kThreads)];
    passes<kDone * kRadix>(values, shared);
  }
}

// A symbol is `guard` + SIZE samples, or `carriers` values; bin k is value slots[k], or none if
// that is negative. Input value i is multiplied by weights[i], and row r turned by cycles + r step.
extern "C" __global__ void __launch_bounds__(kThreads* ROWS, kBlocks)
    transform(int rows, const float2* __restrict__ in, float2* __restrict__ out, int guard,
              int carriers, const int* __restrict__ slots, const float2* __restrict__ weights,
              double cycles, double step) {
  extern __shared__ float2 shared[];
  // Threads past the last row repeat it, as they too must reach every barrier.
  const Int64 row = min(blockIdx.x * ROWS + threadIdx.y, rows - 1);
  in += row * (INVERSE ? carriers : guard + SIZE);
  out += row * (INVERSE ? guard + SIZE : carriers);
  cycles += row * step;
  const float2 phasor = turn(float(rint(cycles) - cycles));

  // The inverse is the forward transform between two exchanges of real and imaginary parts.
  float2 values[POINTS];
#pragma unroll
  for (int i = 0; i < POINTS; ++i) {
    const int n = threadIdx.x + i * kThreads;
    int source = guard + n;
    if (INVERSE) source = MAP ? slots[n] : n;
    const bool is_empty_bin = INVERSE && MAP && source < 0;
    float2 value = {0, 0};
    if (!is_empty_bin) {
      value = in[source];
      if (WEIGH) value = times(value, times(weights[source], phasor));
    }
    values[i] = INVERSE ? float2{value.y, value.x} : value;
  }
  passes<1>(values, shared + threadIdx.y * padded(SIZE));
  if (blockIdx.x * ROWS + threadIdx.y >= rows) return;
#pragma unroll
  for (int i = 0; i < POINTS; ++i) {
    const int n = threadIdx.x + i * kThreads;
    if (INVERSE) {
      const float2 value = {values[i].y, values[i].x};
      out[guard + n] = value;
      if (n >= SIZE - guard) out[n - (SIZE - guard)] = value;  // the cyclic prefix
    } else if (const int slot = MAP ? slots[n] : n; slot >= 0) {
      out[slot] = values[i];
    }
  }
}
