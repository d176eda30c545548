#include "widelane/radar/sar/pairs.h"

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "radar/sar/pairs.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "radar/sar/points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {

// The places of a block of points, and what one pair gives each.
template <class Real>
struct alignas(64) Block {
  Real x[kPoints], y[kPoints], z[kPoints];
  float bin[kPoints], cycles[kPoints], gain[kPoints];
};

template <bool kRefracts, bool kDirected, class Real>
HWY_NOINLINE HWY_FLATTEN void find_echoes(const Pair<Real> pair, const Setting<Real> setting,
                                          Block<Real>& block) {
  for (int i = 0; i < kPoints; ++i) {
    const Echo echo =
        echo_of<kRefracts, kDirected>(pair, setting, block.x[i], block.y[i], block.z[i]);
    block.bin[i] = echo.bin, block.cycles[i] = echo.cycles, block.gain[i] = echo.gain;
  }
}

// `bin`, `cycles` and `gain` are used up.
HWY_NOINLINE void add_echoes(const Complex64* profile, int bins, float* bin, float* cycles,
                             float* gain, Points& sums) {
  HWY_ALIGN uint32_t index[kPoints];
  float *fraction = bin, *cosine = cycles, *sine = gain;
  for (int i = 0; i < kPoints; i += kLanes) {
    const V inside = hn::Min(hn::Max(get(bin + i), all(0)), all(bins - 2));
    const V whole = hn::Floor(inside);
    const auto at = hn::ConvertTo(hn::RebindToSigned<D>(), whole);
    const hn::RebindToUnsigned<D> du;
    hn::Store(hn::Min(hn::BitCast(du, at), hn::Set(du, bins - 2)), du, index + i);
    put(hn::Sub(inside, whole), fraction + i);
    put_phasor(get(cycles + i), get(gain + i), true, cosine + i, sine + i);
  }
  add_profile(profile, index, fraction, cosine, sine, kPoints, sums);
}

template <class Real>
void project_block(const PairSources<Real>& sources, const Real* coordinates, int count, int first,
                   Complex64* out) {
  Block<Real> block;
  Points sums;
  for (int i = 0; i < kPoints; ++i) {
    const Int64 point = std::min(first + i, count - 1);  // the last block repeats the last point
    block.x[i] = coordinates[point], block.y[i] = coordinates[count + point];
    block.z[i] = coordinates[2 * Int64(count) + point];
    sums.re[i] = out[point].re, sums.im[i] = out[point].im;
  }
  auto find =
      sources.is_directed ? find_echoes<false, true, Real> : find_echoes<false, false, Real>;
  if (sources.setting.side != 0) find = find_echoes<true, true, Real>;
  for (int n = 0; n < sources.count; ++n) {
    find(sources.pairs[n], sources.setting, block);
    add_echoes(sources.profiles + Int64(n) * sources.bins, sources.bins, block.bin, block.cycles,
               block.gain, sums);
  }
  for (int i = 0; i < std::min(kPoints, count - first); ++i) {
    out[first + i] = {sums.re[i], sums.im[i]};
  }
}

void project_floats(const PairSources<float>& sources, const float* coordinates, int count,
                    int first, Complex64* out) {
  project_block(sources, coordinates, count, first, out);
}

void project_doubles(const PairSources<double>& sources, const double* coordinates, int count,
                     int first, Complex64* out) {
  project_block(sources, coordinates, count, first, out);
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::radar {

HWY_EXPORT(project_floats);
HWY_EXPORT(project_doubles);
using HWY_NAMESPACE::kPoints;

template <class Real>
void project_pairs(const PairSources<Real>& sources, const Real* coordinates, int count,
                   Complex64* sums, int threads) {
  parallel_for((count + kPoints - 1) / kPoints, threads, [&](int item, int) {
    if constexpr (sizeof(Real) == sizeof(float)) {
      HWY_DYNAMIC_DISPATCH(project_floats)(sources, coordinates, count, item * kPoints, sums);
    } else {
      HWY_DYNAMIC_DISPATCH(project_doubles)(sources, coordinates, count, item * kPoints, sums);
    }
  });
}
template void project_pairs(const PairSources<float>&, const float*, int, Complex64*, int);
template void project_pairs(const PairSources<double>&, const double*, int, Complex64*, int);

}  // namespace widelane::radar
#endif
