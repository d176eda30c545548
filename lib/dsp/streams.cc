#include "widelane/dsp/streams.h"

#include <algorithm>

#include "widelane/dsp/noise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/streams.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"
#include "parallel.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::ScalableTag<uint32_t>;

// A "value" is one float here, so a sample is two. streams.h says what each function computes.

void mix_values(float* x, size_t values, double cycles, double step) {
  // The phase is found exactly at the start of each tile, and the turn from there is in a table.
  constexpr size_t kTile = 512;
  constexpr size_t kWidestVector =
      16;  // the last load from the table may reach this far past the end
  const Floats d;
  HWY_ALIGN float table[kTile];
  for (size_t i = 0; i < std::min(kTile, values + kWidestVector); i += 2) {
    table[i] = float(cos(kPi * step * i));
    table[i + 1] = float(sin(kPi * step * i));
  }
  for (size_t first = 0; first < values; first += kTile) {
    const double angle = 2 * kPi * fmod(cycles + step * (first / 2), 1);
    const auto cosine = hn::Set(d, float(cos(angle))), sine = hn::Set(d, float(sin(angle)));
    for (size_t i = first; i < std::min(first + kTile, values); i += hn::Lanes(d)) {
      const auto turn = rotate(d, hn::Load(d, table + i - first), cosine, sine);
      const auto v =
          rotate(d, load_some(d, x + i, values - i), hn::DupEven(turn), hn::DupOdd(turn));
      store_some(v, d, x + i, values - i);
    }
  }
}

void filter_values(const float* x, const float* taps, size_t length, Complex64 gain, float* out,
                   size_t values) {
  constexpr size_t kAtOnce = 8;  // independent sums, which hide the latency of a multiply-add
  const Floats d;
  const size_t lanes = hn::Lanes(d);
  const auto re = hn::Set(d, gain.re), im = hn::Set(d, gain.im);
  size_t i = 0;
  for (; i + kAtOnce * lanes <= values; i += kAtOnce * lanes) {
    hn::Vec<Floats> sums[kAtOnce];
    for (auto& sum : sums) sum = hn::Zero(d);
    for (size_t k = 0; k < length; ++k) {
      const auto tap = hn::Set(d, taps[k]);
      HWY_UNROLL(8)
      for (size_t v = 0; v < kAtOnce; ++v) {
        sums[v] = hn::MulAdd(hn::LoadU(d, x + i + 2 * k + v * lanes), tap, sums[v]);
      }
    }
    for (size_t v = 0; v < kAtOnce; ++v) {
      float* to = out + i + v * lanes;
      hn::StoreU(hn::Add(hn::LoadU(d, to), rotate(d, sums[v], re, im)), d, to);
    }
  }
  for (; i < values; i += lanes) {  // what is left, a vector at a time
    auto sum = hn::Zero(d);
    for (size_t k = 0; k < length; ++k) {
      sum = hn::MulAdd(load_some(d, x + i + 2 * k, values - i), hn::Set(d, taps[k]), sum);
    }
    const auto total = hn::Add(load_some(d, out + i, values - i), rotate(d, sum, re, im));
    store_some(total, d, out + i, values - i);
  }
}

// mix_bits() of noise.h, in every lane.
HWY_INLINE hn::Vec<Words> mix_lanes(hn::Vec<Words> x) {
  const Words d;
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(d, kMixFirst));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(d, kMixSecond));
  return hn::Xor(x, hn::ShiftRight<16>(x));
}

// The top 23 bits, as a number strictly between 0 and 1.
HWY_INLINE hn::Vec<Floats> uniform(hn::Vec<Words> bits) {
  const Floats d;
  const auto top = hn::BitCast(hn::RebindToSigned<Words>(), hn::ShiftRight<9>(bits));
  return hn::MulAdd(hn::ConvertTo(d, top), hn::Set(d, 0x1p-23f), hn::Set(d, 0x1p-24f));
}

// Box and Muller's method: one uniform number gives a Rayleigh radius, and another the phase.
void noise_values(float* out, size_t count, float rms, uint32_t first_key, uint32_t second_key) {
  const Floats d;
  const Words w;
  for (size_t n = 0; n < count; n += hn::Lanes(d)) {
    const auto counter = hn::Add(hn::Iota(w, 0), hn::Set(w, uint32_t(n)));
    const auto first = mix_lanes(hn::Add(mix_lanes(counter), hn::Set(w, first_key)));
    const auto second = mix_lanes(hn::Xor(first, hn::Set(w, second_key)));
    const auto radius = hn::Mul(hn::Sqrt(hn::Neg(hn::Log(d, uniform(first)))), hn::Set(d, rms));
    hn::Vec<Floats> cosine, sine;
    phasor(d, uniform(second), cosine, sine);
    HWY_ALIGN float last[2 * hn::MaxLanes(Floats())];
    const bool fits = n + hn::Lanes(d) <= count;
    hn::StoreInterleaved2(hn::Mul(radius, cosine), hn::Mul(radius, sine), d,
                          fits ? out + 2 * n : last);
    if (!fits) std::copy_n(last, 2 * (count - n), out + 2 * n);
  }
}

void quantise_values(const float* in, size_t count, int limit, int16_t* out) {
  const Floats d;
  const hn::Rebind<int16_t, Floats> d16;
  const auto low = hn::Set(d, float(-limit)), high = hn::Set(d, float(limit - 1));
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto v = hn::Min(hn::Max(load_some(d, in + i, count - i), low), high);
    store_some(hn::DemoteTo(d16, hn::NearestInt(v)), d16, out + i, count - i);
  }
}

// Each output is a difference of the running sum, interpolated at the two ends of its interval. The
// sum is kept in double precision, so that a long row loses nothing.
void integrate_row(const Rows& rows, size_t row, double step, size_t count, Complex64* out) {
  constexpr size_t kTile = 1024;  // samples; with their sums they stay in L1
  HWY_ALIGN float tile[2 * kTile];
  Complex128 sums[kTile + 1];
  Complex128 total{0, 0};
  Complex128 sum_at_start{0, 0};  // of output k
  size_t k = 0;
  for (size_t first = 0; k < count; first += kTile) {
    const size_t length = std::min(kTile, rows.samples - first);
    load_samples(rows, row, first, length, tile);
    sums[0] = total;
    for (size_t i = 0; i < length; i += 2) {  // in pairs, to halve the add chain
      const Complex128 even{tile[2 * i], tile[2 * i + 1]}, odd{tile[2 * i + 2], tile[2 * i + 3]};
      sums[i + 1] = total + even;
      sums[i + 2] = total = total + (even + odd);  // the tile is padded with zeros
    }
    for (; k < count; ++k) {
      const double end = lesser(Int64(k + 1) * step, double(rows.samples)) - Int64(first);
      if (end > Int64(length)) break;  // the output ends in a later tile
      const int whole = std::min(int(end), int(length) - 1);
      const Complex128 sum_at_end = sums[whole] + (sums[whole + 1] - sums[whole]) * (end - whole);
      out[k] = narrow(sum_at_end - sum_at_start);
      sum_at_start = sum_at_end;
    }
  }
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dsp {

HWY_EXPORT(mix_values);
HWY_EXPORT(filter_values);
HWY_EXPORT(noise_values);
HWY_EXPORT(quantise_values);
HWY_EXPORT(integrate_row);

void mix(Complex64* x, size_t count, double cycles, double step) {
  HWY_DYNAMIC_DISPATCH(mix_values)(&x->re, 2 * count, cycles, step);
}

void add_filtered(const Complex64* x, const float* taps, size_t length, Complex64 gain,
                  Complex64* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(filter_values)(&x->re, taps, length, gain, &out->re, 2 * count);
}

void fill_noise(Complex64* out, size_t count, float rms, uint32_t first_key, uint32_t second_key) {
  HWY_DYNAMIC_DISPATCH(noise_values)(&out->re, count, rms, first_key, second_key);
}

void quantise(const float* in, size_t count, int limit, int16_t* out) {
  HWY_DYNAMIC_DISPATCH(quantise_values)(in, count, limit, out);
}

void integrate(const Rows& rows, double step, size_t count, Complex64* out, int threads) {
  parallel_for(rows.size(), threads, [&](int row, int) {
    HWY_DYNAMIC_DISPATCH(integrate_row)(rows, row, step, count, out + row * count);
  });
}

}  // namespace widelane::dsp
#endif
