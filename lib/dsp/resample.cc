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

// The mixer finds its phase exactly once in this many samples, and takes the turn from there out of
// a table.
constexpr size_t kTurns = 256;
// Positions among the input samples are fixed-point numbers with this many bits of fraction.
constexpr int kFractionBits = 32;
constexpr int kOutputsAtOnce = 4;  // their sums are independent, which hides the latency of each
// The input is tuned and filtered in tiles of about this many samples, or 16 kB, which stay in L1.
constexpr int kTileSamples = 2048;
// A long filter gets a longer tile, so that few samples are tuned twice where tiles overlap.
constexpr int kFiltersInTile = 8;
// A filter of this length gets a loop of its own, which the compiler unrolls.
constexpr int kUnrolledTaps = 24;

// Adds the halves of a vector together until four lanes are left.
template <class D>
HWY_INLINE hn::Vec<Four> fold(D, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return v;
  } else {
    const hn::Half<D> half;
    return fold(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

// Removes DC from, scales and mixes the `count` samples at `x`, which start at input `first`.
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

// Makes `count` outputs from the tuned samples at `x`, the first at the fixed-point `position`.
// kTaps is the filter's length, or zero if that is known only from the plan. Meanwhile it fetches
// the next tile's samples into the cache; those start at `next_tile` and are `sample_bytes` each.
template <size_t kTaps>
HWY_INLINE void filter(const Resampling& plan, const float* table, const float* x,
                       uint64_t position, size_t count, float* out, uintptr_t next_tile,
                       size_t sample_bytes) {
  constexpr uint32_t kHalf = 1u << (kFractionBits - 1);
  const Floats d;
  const Four d4;
  const size_t values = 2 * (kTaps ? kTaps : plan.taps);
  const uint64_t step = llround(ldexp(plan.step, kFractionBits)), phases = plan.phases;
  for (size_t i = 0; i < 2 * count; i += 2 * kOutputsAtOnce) {
    const uintptr_t ahead = next_tile + (position >> kFractionBits) * sample_bytes;
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));
    const float *from[kOutputsAtOnce], *taps[kOutputsAtOnce];
    hn::Vec<Floats> sums[kOutputsAtOnce];
    for (int n = 0; n < kOutputsAtOnce; ++n, position += step) {
      const uint32_t fraction = uint32_t(position);
      const uint64_t nearest_phase = (fraction * phases + kHalf) >> kFractionBits;
      from[n] = x + 2 * (position >> kFractionBits);
      taps[n] = table + nearest_phase * values;
      sums[n] = hn::Zero(d);
    }
    for (size_t k = 0; k < values; k += hn::Lanes(d)) {
      for (int n = 0; n < kOutputsAtOnce; ++n) {
        sums[n] = hn::MulAdd(hn::LoadU(d, from[n] + k), hn::LoadU(d, taps[n] + k), sums[n]);
      }
    }
    // Each sum folds to two I, Q pairs. One more addition then finishes two outputs together.
    for (int n = 0; n < kOutputsAtOnce; n += 2) {
      const auto a = fold(d, sums[n]), b = fold(d, sums[n + 1]);
      hn::StoreU(hn::Add(hn::ConcatLowerLower(d4, b, a), hn::ConcatUpperUpper(d4, b, a)), d4,
                 out + i + 2 * n);
    }
  }
}

// Near a step of one, the filter's phase holds for so many outputs, which then fill the lanes.
constexpr int kSteadyVectors = 8, kVectorSamples = hn::MaxLanes(Floats()) / 2;
constexpr int kSteadyOutputs = kSteadyVectors * kVectorSamples;

// Whether no output is further off its place than the table's own step leaves it.
bool is_steady(const Resampling& plan) {
  return plan.taps == kUnrolledTaps && std::abs(plan.step - 1) * kSteadyOutputs * plan.phases < 1;
}

// As filter(), for such a step. It returns how many outputs it has made, and moves `position` on.
HWY_INLINE size_t filter_steadily(const Resampling& plan, const float* table, const float* x,
                                  uint64_t& position, size_t count, float* out, uintptr_t next_tile,
                                  size_t sample_bytes) {
  constexpr int kTapsApart = kUnrolledTaps / kVectorSamples;  // those that read the same vectors
  const Floats d;
  const Int64 step = llround(ldexp(plan.step, kFractionBits));
  const Int64 gain_to_middle = (step - (Int64(1) << kFractionBits)) * (kSteadyOutputs - 1) / 2;
  size_t done = 0;
  for (; done + kSteadyOutputs <= count;
       done += kSteadyOutputs, position += step * kSteadyOutputs) {
    for (size_t byte = 0; byte < kSteadyOutputs * sample_bytes; byte += 64) {
      hwy::Prefetch(reinterpret_cast<const char*>(next_tile + done * sample_bytes + byte));
    }
    const uint64_t held = std::max<Int64>(position + gain_to_middle, 0);
    const uint64_t phase =
        (uint64_t(uint32_t(held)) * plan.phases + (1u << (kFractionBits - 1))) >> kFractionBits;
    const float *from = x + 2 * (held >> kFractionBits), *taps = table + phase * 2 * kUnrolledTaps;
    hn::Vec<Floats> sums[kSteadyVectors];
    HWY_UNROLL(8)
    for (auto& sum : sums) sum = hn::Zero(d);
    HWY_UNROLL(1)
    for (int first = 0; first < kVectorSamples; ++first, from += 2, taps += 2) {
      HWY_UNROLL(20)
      for (int read = 0; read < kSteadyVectors + kTapsApart - 1; ++read) {
        const auto samples = hn::LoadU(d, from + 2 * read * kVectorSamples);
        HWY_UNROLL(12)
        for (int k = 0; k < kTapsApart; ++k) {
          if (read < k || read - k >= kSteadyVectors) continue;
          sums[read - k] =
              hn::MulAdd(samples, hn::Set(d, taps[2 * k * kVectorSamples]), sums[read - k]);
        }
      }
    }
    HWY_UNROLL(8)
    for (int v = 0; v < kSteadyVectors; ++v)
      hn::StoreU(sums[v], d, out + 2 * (done + v * kVectorSamples));
  }
  return done;
}

// The outputs in a tile, which are a whole number of the groups that filter() makes at once.
size_t tile_outputs(const Resampling& plan) {
  const int tile_samples = std::max(kTileSamples, kFiltersInTile * plan.taps);
  if (is_steady(plan)) return tile_samples;
  const size_t groups = size_t(tile_samples / plan.step) / kOutputsAtOnce;
  return std::max(groups, size_t(1)) * kOutputsAtOnce;
}

// The input samples under the filter while it moves on by so many outputs. Two more allow for the
// fractions of the first and the last position.
size_t span_of(const Resampling& plan, size_t outputs) {
  return size_t(outputs * plan.step) + plan.taps + 2;
}

void resample_rows(const Rows& samples, const Resampling& plan, const float* table, Complex64* out,
                   int rows, int threads) {
  const size_t tile = tile_outputs(plan);
  // Each thread's scratch holds a tile's floats, padded as load_samples() does, and one pad more.
  const size_t room =
      hwy::RoundUpTo(2 * span_of(plan, tile), kSamplePaddingFloats) + kSamplePaddingFloats;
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
      const size_t span = span_of(plan, count - 1);
      load_samples(samples, 0, first, span, x);
      tune(plan, turns, first, span, x);
      uint64_t position = uint64_t(ldexp(start - floor(start), kFractionBits));
      float* to = &out[size_t(row) * plan.width + done].re;
      const size_t sample_bytes = samples.sample_bytes();
      const uintptr_t next_tile = uintptr_t(samples.data[0]) + (first + span) * sample_bytes;
      if (plan.taps == kUnrolledTaps) {
        const size_t made = is_steady(plan) ? filter_steadily(plan, table, x, position, count, to,
                                                              next_tile, sample_bytes)
                                            : 0;
        filter<kUnrolledTaps>(plan, table, x, position, count - made, to + 2 * made, next_tile,
                              sample_bytes);
      } else {
        filter<0>(plan, table, x, position, count, to, next_tile, sample_bytes);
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
