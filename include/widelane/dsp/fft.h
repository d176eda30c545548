// An FFT for the sizes that receivers use. It needs no planning, and fft-inl.h explains the method.
#pragma once

#include <vector>

#include "widelane/rows.h"

namespace widelane::dsp {

constexpr int kFftMultiple = 64;       // the square of the most lanes
constexpr int kLargestFftPrime = 127;  // among a size's factors

// The tables of one size, for the vector target in use. Threads may share them.
struct Fft {
  // A pass splits transforms of `size` vectors into `radix` shorter ones.
  struct Pass {
    int size, radix;
    std::vector<Complex64> twiddles;  // [size / radix][radix - 1]
    std::vector<Complex64> roots;     // of one, for an odd radix
  };

  // Whether it is a multiple of kFftMultiple with no large prime factor, or 2, 8, 16 or 32.
  static bool fits(int size);
  static int lanes_in_use();
  explicit Fft(int size);

  int size, lanes;
  std::vector<Pass> passes;
  std::vector<int> places;           // where the passes leave each of their outputs, in vectors
  std::vector<float> lane_twiddles;  // [output][real, imaginary][lane]
};

// Unscaled transforms of consecutive rows. `in` may be `out`.
void transform(const Fft& fft, bool forward, const Complex64* in, Complex64* out, size_t rows);

}  // namespace widelane::dsp
