#include "widelane/dsp/resample.h"

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <new>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"
#include "parallel.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::dsp::HWY_NAMESPACE {
using namespace widelane::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Four = hn::Full128<float>;
constexpr size_t kTurns = 256;  // samples between exact phases

template <class D>
HWY_INLINE hn::Vec<Four> fold(D, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return v;
  } else {
    const hn::Half<D> half;
    return fold(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

HWY_INLINE void tune(const Resampling& plan, const float* turns, size_t first, size_t count,
                     float* x) {
  const Floats d;
  const auto dc = hn::OddEven(hn::Set(d, plan.dc_im), hn::Set(d, plan.dc_re));
  const auto gain = hn::OddEven(hn::Set(d, plan.gain_im), hn::Set(d, plan.gain_re));
  for (size_t done = 0; done < count; done += kTurns, x += 2 * kTurns) {
    const double cycles = plan.cycles * double(first + done);
    hn::Vec<Floats> cosine, sine;
    phasor(d, hn::Set(d, float(cycles - floor(cycles))), cosine, sine);
    for (size_t i = 0; i < 2 * std::min(kTurns, count - done); i += hn::Lanes(d)) {
      const auto turn = rotate(d, hn::Load(d, turns + i), cosine, sine);
      const auto v = hn::Mul(hn::Sub(hn::Load(d, x + i), dc), gain);
      hn::Store(rotate(d, v, hn::DupEven(turn), hn::DupOdd(turn)), d, x + i);
    }
  }
}

// Four outputs at a time. Positions have 32 fraction bits. kTaps is zero if it is not fixed.
// Meanwhile it fetches the next tile's samples, which start at `ahead`.
template <size_t kTaps>
HWY_INLINE void filter(const Resampling& plan, const float* table, const float* x,
                       uint64_t position, size_t count, float* out, uintptr_t ahead,
                       size_t ahead_bytes) {
  const Floats d;
  const Four d4;
  const size_t values = 2 * (kTaps ? kTaps : plan.taps);
  const uint64_t step = llround(ldexp(plan.step, 32)), phases = plan.phases;
  for (size_t i = 0; i < 2 * count; i += 8) {
    hwy::Prefetch(reinterpret_cast<const char*>(ahead + (position >> 32) * ahead_bytes));
    const float *from[4], *taps[4];
    hn::Vec<Floats> sums[4];
    for (int n = 0; n < 4; ++n, position += step) {
      from[n] = x + 2 * (position >> 32);
      taps[n] = table + ((uint32_t(position) * phases + (1u << 31)) >> 32) * values;
      sums[n] = hn::Zero(d);
    }
    for (size_t k = 0; k < values; k += hn::Lanes(d)) {
      for (int n = 0; n < 4; ++n) {
        sums[n] = hn::MulAdd(hn::LoadU(d, from[n] + k), hn::LoadU(d, taps[n] + k), sums[n]);
      }
    }
    for (int n = 0; n < 4; n += 2) {
      const auto a = fold(d, sums[n]), b = fold(d, sums[n + 1]);
      hn::StoreU(hn::Add(hn::ConcatLowerLower(d4, b, a), hn::ConcatUpperUpper(d4, b, a)), d4,
                 out + i + 2 * n);
    }
  }
}

void resample_rows(const Rows& samples, const Resampling& plan, const float* table, Complex64* out,
                   int rows, int threads) {
  const size_t tile =
      std::max(size_t(std::max(2048, 8 * plan.taps) / plan.step) / 4 * 4, size_t(4));
  const size_t room = (2 * (size_t(tile * plan.step) + plan.taps + 2) + 63) / 32 * 32;
  const auto scratch = hwy::AllocateAligned<float>(room * threads);
  if (!scratch) throw std::bad_alloc();
  HWY_ALIGN float turns[2 * kTurns];
  for (size_t n = 0; n < kTurns; ++n) {
    turns[2 * n] = float(cos(2 * kPi * plan.cycles * n));
    turns[2 * n + 1] = float(sin(2 * kPi * plan.cycles * n));
  }
  parallel_for(rows, threads, [&](int row, int thread) HWY_ATTR {
    float* x = scratch.get() + room * thread;
    for (size_t done = 0; done < size_t(plan.width); done += tile) {
      const size_t count = std::min(tile, plan.width - done);
      const double start = plan.start + (double(row) * plan.period + done) * plan.step;
      const size_t first = size_t(start) - (plan.taps / 2 - 1);
      const size_t span = size_t((count - 1) * plan.step) + plan.taps + 2;
      load_samples(samples, 0, first, span, x);
      tune(plan, turns, first, span, x);
      const uint64_t position = uint64_t(ldexp(start - floor(start), 32));
      float* to = &out[size_t(row) * plan.width + done].re;
      const size_t bytes = samples.sc16 ? 4 : 8;
      const uintptr_t next = uintptr_t(samples.data[0]) + (first + span) * bytes;
      if (plan.taps == 24) {
        filter<24>(plan, table, x, position, count, to, next, bytes);
      } else {
        filter<0>(plan, table, x, position, count, to, next, bytes);
      }
    }
  });
}

}  // namespace widelane::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::dsp {

HWY_EXPORT(resample_rows);

void resample(const Rows& samples, const Resampling& plan, const float* table, Complex64* out,
              int rows, int threads) {
  HWY_DYNAMIC_DISPATCH(resample_rows)(samples, plan, table, out, rows, threads);
}

}  // namespace widelane::dsp
#endif
