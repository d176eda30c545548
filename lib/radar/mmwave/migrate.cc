#include "widelane/radar/mmwave/migrate.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "radar/mmwave/migrate.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "kernel-inl.h"
#include "radar/common/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {
using dsp::HWY_NAMESPACE::phasor;
using dsp::HWY_NAMESPACE::rotate;
using widelane::HWY_NAMESPACE::load_some;
using widelane::HWY_NAMESPACE::store_some;

constexpr int kRows = kLanes / 2;  // whose splines are solved side by side
constexpr int kChunk = 64;         // points whose places are found together

// One frequency of each of those rows.
using Column = float __attribute__((vector_size(8 * kRows), aligned(4)));

constexpr int in_whole_vectors(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

bool take_line(const Intake& intake, const Complex64* scan, const Complex64* background,
               const Complex64* gains, float x_weight, const float* y_weights, int x,
               Complex64* out, int stride) {
  const int values = 2 * intake.frequencies;
  V nan_if_bad = all(0);  // A square times zero is zero, unless that square is not finite.
  for (int y = 0; y < intake.y_points; ++y, out += stride) {
    const Int64 sweep = intake.sweep(x, y);
    const float *in = &scan[sweep].re, *subtracted = &background[intake.background_for(sweep)].re;
    const float weight = x_weight * y_weights[y];
    const V weights = hn::OddEven(all(intake.conjugate ? -weight : weight), all(weight));
    for (int i = 0; i < values; i += kLanes) {
      const V raw = load_some(D(), in + i, values - i);
      const V gain = load_some(D(), &gains->re + i, values - i);
      const V v = hn::Mul(hn::Sub(raw, load_some(D(), subtracted + i, values - i)), weights);
      store_some(rotate(D(), v, hn::DupEven(gain), hn::DupOdd(gain)), D(), &out->re + i,
                 values - i);
      nan_if_bad = hn::Add(nan_if_bad, hn::Mul(hn::Mul(raw, raw), all(0)));
    }
    if (intake.falling) std::reverse(out, out + intake.frequencies);
  }
  return hn::GetLane(hn::SumOfLanes(D(), nan_if_bad)) == 0;
}

// Moves a row's waves to the reference plane, and zeroes the evanescent ones.
HWY_INLINE void compensate(const Stolt stolt, const Complex64* row, double lateral,
                           Complex64* out) {
  HWY_ALIGN float cosines[kChunk], sines[kChunk], squares[kChunk];  // `cosines` first holds turns
  for (int start = 0; start < stolt.frequencies; start += kChunk) {
    const int count = std::min(kChunk, stolt.frequencies - start);
    const int padded = in_whole_vectors(count);
    for (int i = 0; i < padded; ++i) {
      const double square = depth_wavenumber_squared(stolt, lateral, start + i);
      cosines[i] = turns(square, stolt.distance_m), squares[i] = square;
    }
    for (int i = 0; i < count; i += kLanes) {
      V cosine, sine;
      phasor(D(), get(cosines + i), cosine, sine);
      const auto travels = hn::Gt(get(squares + i), all(0));
      put(hn::IfThenElseZero(travels, cosine), cosines + i);
      put(hn::IfThenElseZero(travels, sine), sines + i);
    }
    for (int i = 0; i < count; ++i) {
      const Complex64 v = row[start + i];
      out[start + i] = {v.re * cosines[i] - v.im * sines[i], v.re * sines[i] + v.im * cosines[i]};
    }
  }
}

// Evaluates a row's spline at each depth wavenumber that it covers, and adds that to its bin.
// `spline` starts at coefficient -1.
HWY_INLINE void evaluate(const Stolt stolt, const Complex64* spline, double lateral,
                         const Complex64* weights, Complex64* out) {
  std::fill_n(out, stolt.bins, Complex64{});
  int first, last;
  covered(stolt, lateral, first, last);
  HWY_ALIGN uint32_t cells[kChunk];
  HWY_ALIGN float re[kChunk], im[kChunk];  // `re` first holds the fractions
  for (int count; first <= last; first += count) {
    const int bin = first % stolt.bins;
    count = std::min({kChunk, last + 1 - first, stolt.bins - bin});
    const int padded = in_whole_vectors(count);
    for (int i = 0; i < padded; ++i) {
      int cell;
      locate(stolt, lateral, first + i, cell, re[i]);
      cells[i] = cell;
    }
    for (int i = 0; i < count; i += kLanes) {
      const V t = get(re + i), u = hn::Sub(all(1), t), tt = hn::Mul(t, t), uu = hn::Mul(u, u);
      // These are the four cubic B-splines, times 6.
      const V basis[] = {hn::Mul(uu, u), hn::MulAdd(hn::MulSub(t, all(3), all(6)), tt, all(4)),
                         hn::MulAdd(hn::MulSub(u, all(3), all(6)), uu, all(4)), hn::Mul(tt, t)};
      V sum_re = all(0), sum_im = all(0);
      for (int tap : {0, 2}) {
        V a = pairs(spline + tap, cells + i), b = pairs(spline + tap, cells + i + 1);
        V c = pairs(spline + tap, cells + i + 2), d = pairs(spline + tap, cells + i + 3);
        transpose(a, b, c, d);
        sum_re = hn::MulAdd(a, basis[tap], hn::MulAdd(c, basis[tap + 1], sum_re));
        sum_im = hn::MulAdd(b, basis[tap], hn::MulAdd(d, basis[tap + 1], sum_im));
      }
      put(sum_re, re + i), put(sum_im, im + i);
    }
    const Complex64* own = weights + (first - stolt.first_q);
    for (int i = 0; i < count; ++i) {
      const Complex64 w = own[i];
      out[bin + i].re += re[i] * w.re - im[i] * w.im;
      out[bin + i].im += re[i] * w.im + im[i] * w.re;
    }
  }
}

void migrate_rows(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals,
                  int count, const float* pivots, const Complex64* weights, Complex64* out) {
  const int n = stolt.frequencies;
  const auto line = hwy::AllocateAligned<Complex64>(n + 2);
  const auto columns = hwy::AllocateAligned<Complex64>((n + 2) * kRows);
  std::fill_n(columns.get(), (n + 2) * kRows, Complex64{});
  for (int first = 0; first < count; first += kRows) {
    const int size = std::min(kRows, count - first);
    for (int row = 0; row < size; ++row) {
      compensate(stolt, rows + Int64(first + row) * stride, laterals[first + row], line.get());
      for (int i = 0; i < n; ++i) columns[(i + 1) * kRows + row] = line[i];
    }
    solve_spline(reinterpret_cast<Column*>(columns.get() + kRows), 1, n, pivots);
    for (int row = 0; row < size; ++row) {
      for (int i = 0; i < n + 2; ++i) line[i] = columns[i * kRows + row];
      evaluate(stolt, line.get(), laterals[first + row], weights,
               out + Int64(first + row) * stolt.bins);
    }
  }
}

void focus_rows(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals,
                int count, Complex64* out) {
  const Stolt own = stolt;  // The compiler knows that no output overlaps this copy.
  std::fill_n(out, Int64(count) * own.bins, Complex64{});
  HWY_ALIGN float cosines[kChunk], sines[kChunk];
  for (int row = 0; row < count; ++row, out += own.bins) {
    for (int frequency = 0; frequency < own.frequencies; ++frequency) {
      const double square = depth_wavenumber_squared(own, laterals[row], frequency);
      const Complex64 v = rows[Int64(row) * stride + frequency];
      const bool travels = square > 0;
      if (!travels) continue;
      for (int start = 0; start < own.bins; start += kChunk) {
        const int size = std::min(kChunk, own.bins - start);
        for (int i = 0; i < in_whole_vectors(size); ++i) {
          cosines[i] = turns(square, own.first_depth_m + (start + i) * own.depth_step_m);
        }
        for (int i = 0; i < size; i += kLanes) {
          V cosine, sine;
          phasor(D(), get(cosines + i), cosine, sine);
          put(cosine, cosines + i), put(sine, sines + i);
        }
        for (int i = 0; i < size; ++i) {
          out[start + i].re += v.re * cosines[i] - v.im * sines[i];
          out[start + i].im += v.re * sines[i] + v.im * cosines[i];
        }
      }
    }
  }
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::radar {

HWY_EXPORT(take_line);
HWY_EXPORT(migrate_rows);
HWY_EXPORT(focus_rows);

bool take_in(const Intake& intake, const Complex64* scan, const Complex64* background,
             const Complex64* gains, float x_weight, const float* y_weights, int x, Complex64* out,
             int stride) {
  return HWY_DYNAMIC_DISPATCH(take_line)(intake, scan, background, gains, x_weight, y_weights, x,
                                         out, stride);
}

void migrate(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals,
             int count, const float* pivots, const Complex64* weights, Complex64* out) {
  HWY_DYNAMIC_DISPATCH(migrate_rows)(stolt, rows, stride, laterals, count, pivots, weights, out);
}

void focus(const Stolt& stolt, const Complex64* rows, int stride, const double* laterals, int count,
           Complex64* out) {
  HWY_DYNAMIC_DISPATCH(focus_rows)(stolt, rows, stride, laterals, count, out);
}

}  // namespace widelane::radar
#endif
