// Spread-spectrum signals on the CPU. Threads take whole segments.
#include "widelane/gnss/synthesis.h"

#include <algorithm>
#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/synthesis.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kTile = 256;  // samples that are summed in the L1 cache before they are added to out
constexpr int kSpareChips = 40;  // beyond a segment's last, for the whole vectors that read past it

// The signed chips that one emitter sends during one segment, for all elements.
struct Chips {
  Chips(const Synthesis& job, int segment, int emitter) {
    const Ray& ray = job.rays[segment * job.emitters + emitter];
    const double* delays = job.delays + (segment * job.emitters + emitter) * job.elements;
    const auto [least, most] = std::minmax_element(delays, delays + job.elements);
    first = int(ray.chip - *most);
    const int last = int(ray.chip - *least + ray.chip_step * job.segment_samples);
    values.resize(last - first + kSpareChips);
    int period = first / job.code_chips, chip = first % job.code_chips;
    for (float& value : values) {
      value = job.codes[emitter * job.code_chips + chip] *
              job.symbols[emitter * job.symbol_count + std::min(period, job.symbol_count - 1)];
      if (++chip == job.code_chips) {
        chip = 0;
        ++period;
      }
    }
  }
  int first;  // the chip that `values` starts with, counted as Ray::chip is
  std::vector<float> values;
};

// One emitter's carrier over the `count` samples from sample `first` of a segment.
HWY_INLINE void make_carrier(const Ray& ray, int first, int count, float* cosines, float* sines) {
  const hn::ScalableTag<float> d;
  const double start = ray.cycles + first * ray.cycle_step;
  for (int n = 0; n < count; n += hn::Lanes(d)) {
    const auto cycles = hn::MulAdd(hn::Iota(d, float(n)), hn::Set(d, float(ray.cycle_step)),
                                   hn::Set(d, float(start - floor(start))));
    hn::Vec<decltype(d)> cosine, sine;
    dsp::HWY_NAMESPACE::phasor(d, cycles, cosine, sine);
    hn::Store(cosine, d, cosines + n);
    hn::Store(sine, d, sines + n);
  }
}

// Adds one emitter to one element's tile, whose first sample is `position` chips into `chips`. A
// vector's samples span fewer chips than it has lanes, so a shuffle stands in for a gather.
HWY_INLINE void add_tile(const float* chips, double position, double step, Complex64 gain,
                         int count, const float* cosines, const float* sines, float* re,
                         float* im) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  const auto ramp = hn::Mul(hn::Iota(d, 0), hn::Set(d, float(step)));
  // The next chip's share of a sample is 1 - (1 - fraction) / step, where that is positive.
  const auto share_slope = hn::Set(d, float(1 / step));
  const auto share_at_edge = hn::Set(d, float(1 - 1 / step));
  const auto gain_re = hn::Set(d, gain.re), gain_im = hn::Set(d, gain.im);
  for (int n = 0; n < count; n += hn::Lanes(d), position += step * hn::Lanes(d)) {
    const int base = int(position);
    const auto offset = hn::Add(ramp, hn::Set(d, float(position - base)));
    const auto whole = hn::Floor(offset);
    const auto lanes = hn::IndicesFromVec(d, hn::ConvertTo(di, whole));
    const auto now = hn::TableLookupLanes(hn::LoadU(d, chips + base), lanes);
    const auto next = hn::TableLookupLanes(hn::LoadU(d, chips + base + 1), lanes);
    const auto fraction = hn::Sub(offset, whole);
    const auto share = hn::Max(hn::MulAdd(fraction, share_slope, share_at_edge), hn::Zero(d));
    const auto value = hn::MulAdd(share, hn::Sub(next, now), now);
    const auto c = hn::Load(d, cosines + n), s = hn::Load(d, sines + n);
    const auto carrier_re = hn::NegMulAdd(s, gain_im, hn::Mul(c, gain_re));
    const auto carrier_im = hn::MulAdd(s, gain_re, hn::Mul(c, gain_im));
    hn::Store(hn::MulAdd(value, carrier_re, hn::Load(d, re + n)), d, re + n);
    hn::Store(hn::MulAdd(value, carrier_im, hn::Load(d, im + n)), d, im + n);
  }
}

void add_segment(const Synthesis& job, int segment) {
  const Ray* rays = job.rays + segment * job.emitters;
  std::vector<Chips> chips;
  for (int emitter = 0; emitter < job.emitters; ++emitter) {
    chips.emplace_back(job, segment, emitter);
  }
  for (int first = 0; first < job.segment_samples; first += kTile) {
    const int count = std::min(kTile, job.segment_samples - first);
    HWY_ALIGN float cosines[kTile], sines[kTile];
    HWY_ALIGN float sums[kMaxElements][2][kTile];  // [element][real, imaginary][sample]
    std::fill_n(&sums[0][0][0], job.elements * 2 * kTile, 0.f);
    for (int emitter = 0; emitter < job.emitters; ++emitter) {
      const Ray& ray = rays[emitter];
      make_carrier(ray, first, count, cosines, sines);
      for (int e = 0; e < job.elements; ++e) {
        const int path = (segment * job.emitters + emitter) * job.elements + e;
        const double chip = ray.chip - job.delays[path] - chips[emitter].first;
        add_tile(chips[emitter].values.data(), chip + first * ray.chip_step, ray.chip_step,
                 job.gains[path], count, cosines, sines, sums[e][0], sums[e][1]);
      }
    }
    for (int e = 0; e < job.elements; ++e) {
      Complex64* out = job.out + (size_t(e) * job.segments + segment) * job.segment_samples + first;
      for (int n = 0; n < count; ++n) {
        out[n].re += sums[e][0][n];
        out[n].im += sums[e][1][n];
      }
    }
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(add_segment);

void add_emitters(const Synthesis& job, int threads) {
  parallel_for(job.segments, threads,
               [&](int segment, int) { HWY_DYNAMIC_DISPATCH(add_segment)(job, segment); });
}

}  // namespace widelane::gnss
#endif
