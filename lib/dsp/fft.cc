// The FFT's tables, and plain transforms.
#include "widelane/dsp/fft.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/fft.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/fft-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {

// Which value each lane holds.
std::vector<int> lane_order() {
  std::vector<int> order;
  for (int lane = 0; lane < kLanes; ++lane) order.push_back(value_in_lane(lane));
  return order;
}

// For a size too short for fft-inl.h, each lane takes a row.
void transform_short_rows(const Fft& fft, bool forward, const Complex64* in, Complex64* out,
                          size_t rows) {
  alignas(64) float work[2 * kLanes * kFftMultiple];
  for (size_t first = 0; first < rows; first += kLanes) {
    const auto start = [&](int lane) { return std::min(first + lane, rows - 1) * fft.size; };
    Floats re[kLanes], im[kLanes];
    Floats(&own_re)[kLanes] = forward ? re : im, (&own_im)[kLanes] = forward ? im : re;
    for (int n = 0; n < fft.size; n += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const Values x = load_values(in + start(lane) + n);
        own_re[lane] = x.re;
        own_im[lane] = x.im;
      }
      transpose(re);
      transpose(im);
      for (int i = 0; i < kLanes; ++i) store_parts({re[i], im[i]}, work, n + value_in_lane(i));
    }
    later_passes(fft, 0, 1, work);
    for (int k = 0; k < fft.size; k += kLanes) {
      for (int i = 0; i < kLanes; ++i) {
        const Values x = load_parts(work, fft.places[k + value_in_lane(i)]);
        re[i] = x.re;
        im[i] = x.im;
      }
      transpose(re);
      transpose(im);
      for (int lane = 0; lane < kLanes; ++lane) {
        store_values({own_re[lane], own_im[lane]}, out + start(lane) + k);
      }
    }
  }
}

void transform_rows(const Fft& fft, bool forward, const Complex64* in, Complex64* out,
                    size_t rows) {
  if (fft.size < kFftMultiple) return transform_short_rows(fft, forward, in, out, rows);
  const Transformer transformer(fft);
  for (size_t row = 0; row < rows; ++row, in += fft.size, out += fft.size) {
    if (forward) {
      transformer.run([in](int n) HWY_ATTR { return load_values(in + n); },
                      [out](int k, Values x) HWY_ATTR { store_values(x, out + k); });
    } else {
      transformer.run([in](int n) HWY_ATTR { return swap_parts(load_values(in + n)); },
                      [out](int k, Values x) HWY_ATTR { store_values(swap_parts(x), out + k); });
    }
  }
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dsp {

HWY_EXPORT(lane_order);
HWY_EXPORT(transform_rows);

namespace {

// exp(-2 pi j k / n)
Complex64 root(Int64 k, int n) {
  const double angle = -2 * kPi * (k % n) / n;
  return narrow({cos(angle), sin(angle)});
}

// The odd primes first, and then fours. An odd power of two ends with an eight.
int first_radix(int size) {
  int odd = size;
  while (odd % 2 == 0) odd /= 2;
  for (int prime = 3; prime <= odd; prime += 2) {
    if (odd % prime == 0) return prime;
  }
  return size == 8 ? 8 : 4;
}

Fft::Pass make_pass(int size) {
  Fft::Pass pass{size, first_radix(size), {}, {}};
  for (int k = 0; k < size / pass.radix; ++k) {
    for (int i = 1; i < pass.radix; ++i) pass.twiddles.push_back(root(i * k, size));
  }
  for (int k = 0; k < pass.radix; ++k) pass.roots.push_back(root(pass.radix - k, pass.radix));
  return pass;
}

}  // namespace

bool Fft::fits(int size) {
  if (size == 2 || size == 8 || size == 16 || size == 32) return true;
  if (size <= 0 || size % kFftMultiple) return false;
  for (int factor = 2; factor <= kLargestFftPrime; ++factor) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

int Fft::lanes_in_use() { return HWY_DYNAMIC_DISPATCH(lane_order)().size(); }

Fft::Fft(int points) : size(points) {
  if (!fits(size)) throw std::invalid_argument("the FFT does not have that size");
  const std::vector<int> order = HWY_DYNAMIC_DISPATCH(lane_order)();
  lanes = order.size();
  if (size == 2) return;
  const int vectors = size < kFftMultiple ? size : size / lanes;
  for (int left = vectors; left > 1; left /= passes.back().radix) passes.push_back(make_pass(left));
  for (int k = 0; k < vectors; ++k) {
    int place = 0, digits = k;
    for (const Pass& pass : passes) {
      place += digits % pass.radix * (pass.size / pass.radix);
      digits /= pass.radix;
    }
    places.push_back(place);
    lane_twiddles.resize(lane_twiddles.size() + 2 * lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const Complex64 twiddle = root(Int64(order[lane]) * k, size);
      lane_twiddles[2 * k * lanes + lane] = twiddle.re;
      lane_twiddles[(2 * k + 1) * lanes + lane] = twiddle.im;
    }
  }
}

void transform(const Fft& fft, bool forward, const Complex64* in, Complex64* out, size_t rows) {
  if (fft.size > 2) return HWY_DYNAMIC_DISPATCH(transform_rows)(fft, forward, in, out, rows);
  for (size_t i = 0; i < 2 * rows; i += 2) {
    const Complex64 first = in[i], second = in[i + 1];
    out[i] = first + second;
    out[i + 1] = first - second;
  }
}

}  // namespace widelane::dsp
#endif
