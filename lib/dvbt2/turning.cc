#include "widelane/dvbt2/turning.h"

#include <algorithm>
#include <vector>

namespace widelane::dvbt2 {
namespace {

// In symbols. The second is more exact, once the first has been taken out.
constexpr int kFirstLag = 1, kLaterLag = 8;
constexpr double kLeastWeight = 1e-100;  // so that silence gives no turning

Complex128 turn_of(double angle_rad) { return {cos(angle_rad), sin(angle_rad)}; }
double angle_of(Complex128 value) { return atan2(value.im, value.re); }

// What takes so many steps out of a pilot.
Complex128 undoing(Steps steps, int from_middle, int times) {
  return turn_of(-times * (steps.phase_rad + steps.slope_rad * from_middle));
}

// The line through the values' angles, each weighed by its size.
Steps fit(const std::vector<Complex128>& values, const int* from_middle) {
  Complex128 all = {0, 0};
  for (const Complex128 value : values) all = all + value;
  double total = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
  for (size_t n = 0; n < values.size(); ++n) {
    const double weight = sqrt(power(values[n])) + kLeastWeight;
    const double x = from_middle[n], y = angle_of(values[n] * conj(all));
    total += weight;
    sum_x += weight * x, sum_y += weight * y;
    sum_xx += weight * x * x, sum_xy += weight * x * y;
  }
  const double spread = sum_xx - sum_x * sum_x / total;
  const double slope = spread > 0 ? (sum_xy - sum_x * sum_y / total) / spread : 0;
  return {angle_of(all) + (sum_y - slope * sum_x) / total, slope};
}

// The sum of a conj(b).
Complex128 likeness(const Complex128* a, const Complex128* b, int count) {
  Complex128 sum = {0, 0};
  for (int n = 0; n < count; ++n) sum = sum + a[n] * conj(b[n]);
  return sum;
}

}  // namespace

Steps measure_steps(const ContinualPilots& pilots) {
  const int count = pilots.count;
  Steps steps = {0, 0};
  for (const int lag : {kFirstLag, std::min(kLaterLag, pilots.symbols - 1)}) {
    std::vector<Complex128> turns(count, {0, 0});
    for (int symbol = lag; symbol < pilots.symbols; ++symbol) {
      const Complex64 *late = pilots.values + symbol * count, *early = late - lag * count;
      for (int n = 0; n < count; ++n) turns[n] = turns[n] + widen(late[n]) * conj(widen(early[n]));
    }
    for (int n = 0; n < count; ++n)
      turns[n] = turns[n] * undoing(steps, pilots.from_middle[n], lag);
    const Steps rest = fit(turns, pilots.from_middle);
    steps = {steps.phase_rad + rest.phase_rad / lag, steps.slope_rad + rest.slope_rad / lag};
  }
  return steps;
}

void measure_jitter(const ContinualPilots& pilots, Steps steps, double* jitter_rad) {
  const int count = pilots.count;
  std::vector<Complex128> steady(pilots.symbols * count), mean(count, {0, 0});
  for (int n = 0; n < count; ++n) {
    const Complex128 step = undoing(steps, pilots.from_middle[n], 1);
    Complex128 turn = {1, 0};
    for (int at = n; at < pilots.symbols * count; at += count, turn = turn * step) {
      steady[at] = widen(pilots.values[at]) * turn;
    }
  }
  double chained_rad = 0;  // by holding each symbol against the one before
  for (int symbol = 0; symbol < pilots.symbols; ++symbol) {
    const Complex128* row = &steady[symbol * count];
    if (symbol > 0) chained_rad += angle_of(likeness(row, row - count, count));
    const Complex128 back = turn_of(-chained_rad);
    for (int n = 0; n < count; ++n) mean[n] = mean[n] + row[n] * back;
  }
  // That chain wanders, so each symbol is then held against the mean of all.
  for (int symbol = 0; symbol < pilots.symbols; ++symbol) {
    jitter_rad[symbol] = angle_of(likeness(&steady[symbol * count], mean.data(), count));
  }
}

}  // namespace widelane::dvbt2
