#include "widelane/radar/sar/criterion.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "radar/sar/criterion.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace widelane::radar::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;

// The Lagrange cubic through the four samples around a shift.
struct Cubic {
  int first;  // the offset of the first of them
  float weights[4];

  explicit Cubic(double shift) : first(int(floor(shift)) - 1) {
    const float t = shift - floor(shift);
    weights[0] = -t * (t - 1) * (t - 2) / 6, weights[1] = (t + 1) * (t - 1) * (t - 2) / 2;
    weights[2] = -(t + 1) * t * (t - 2) / 2, weights[3] = (t + 1) * t * (t - 1) / 6;
  }

  HWY_INLINE V mix(V a, V b, V c, V d) const {
    a = hn::MulAdd(b, hn::Set(D(), weights[1]), hn::Mul(a, hn::Set(D(), weights[0])));
    return hn::MulAdd(d, hn::Set(D(), weights[3]), hn::MulAdd(c, hn::Set(D(), weights[2]), a));
  }
};

// Walks down a column of one vector's width, so that each row is interpolated in range only once.
struct Column {
  const float* row;
  int stride;                   // in floats
  const Cubic &along, &across;  // in range, and across the beams
  V a, b, c;                    // the three rows before

  HWY_INLINE Column(const Complex64* start, int ranges, const Cubic& along, const Cubic& across)
      : row(&start[across.first * ranges + along.first].re),
        stride(2 * ranges),
        along(along),
        across(across) {
    a = next_row(), b = next_row(), c = next_row();
  }

  // The next row, shifted in range. Neighbouring samples are two floats apart.
  HWY_INLINE V next_row() {
    const float* at = row;
    row += stride;
    return along.mix(hn::LoadU(D(), at), hn::LoadU(D(), at + 2), hn::LoadU(D(), at + 4),
                     hn::LoadU(D(), at + 6));
  }

  // The squares of the real and imaginary parts.
  HWY_INLINE V next_squares() {
    const V d = next_row(), value = across.mix(a, b, c, d);
    a = b, b = c, c = d;
    return hn::Mul(value, value);
  }
};

double criterion(const PatchPair& pair, double beam_shift, double range_shift) {
  const Cubic ahead[] = {Cubic(range_shift / 2), Cubic(beam_shift / 2)};
  const Cubic behind[] = {Cubic(-range_shift / 2), Cubic(-beam_shift / 2)};
  double total = 0;
  for (int patch = 0; patch < pair.patches; ++patch) {
    V sum = hn::Zero(D());
    for (int range = pair.border; range < pair.ranges - pair.border; range += hn::Lanes(D()) / 2) {
      const Int64 start = (Int64(patch) * pair.beams + pair.border) * pair.ranges + range;
      Column minus(pair.minus + start, pair.ranges, behind[0], behind[1]);
      Column plus(pair.plus + start, pair.ranges, ahead[0], ahead[1]);
      for (int beam = pair.border; beam < pair.beams - pair.border; ++beam) {
        const V squares = plus.next_squares();
        const V powers = hn::Add(squares, hn::Reverse2(D(), squares));  // in both lanes of a pair
        sum = hn::MulAdd(minus.next_squares(), powers, sum);
      }
    }
    total += hn::GetLane(hn::SumOfLanes(D(), sum));
  }
  return total;
}

}  // namespace widelane::radar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::radar {

HWY_EXPORT(criterion);

double focus_criterion(const PatchPair& pair, double beam_shift, double range_shift) {
  return HWY_DYNAMIC_DISPATCH(criterion)(pair, beam_shift, range_shift);
}

}  // namespace widelane::radar
#endif
