#include "widelane/gnss/measuring/measures.h"

#include <algorithm>
#include <array>
#include <vector>

namespace widelane::gnss {
namespace {

constexpr int kPeakPeriods = 200;    // before the epoch, over which the peak is measured
constexpr int kDopplerPeriods = 50;  // either side of the epoch
constexpr size_t kLeastPeriods = 20;

// Added to a squared prompt before its angle is taken. A weak prompt's angle is mostly noise, and
// this leaves it out in favour of the loop's own phase.
constexpr float kPromptDamping = 3;
constexpr double kFrequencyLockSigmaHz = 3;
constexpr double kDbPerRadian = 8.7;

constexpr double kLeastPeakSnr = 0.3;  // of a period
constexpr double kLagSigmas = 4;

// The polynomials up to the cubic that are orthogonal over so many periods' middles.
class Polynomials {
 public:
  static constexpr int kTerms = 4;
  using Terms = std::array<double, kTerms>;

  explicit Polynomials(int count)
      : middle_(count / 2.0),
        square_((count * count - 1) / 12.0),
        cube_((3 * count * count - 7) / 20.0) {}

  Terms values(double periods) const {
    const double x = periods - middle_;
    return {1, x, x * x - square_, x * (x * x - cube_)};
  }

  Terms slopes(double periods) const {
    const double x = periods - middle_;
    return {0, 1, 2 * x, 3 * x * x - cube_};
  }

 private:
  double middle_, square_, cube_;
};

// At the middle of each period but the first. The loop's phase plus the error that each prompt
// shows is the signal's own phase, which does not lag however the loop does.
std::vector<double> signal_cycles(Records records, double period_s) {
  std::vector<double> cycles;
  for (const Record* before = records.begin(); before + 1 < records.end(); ++before) {
    const Complex64 prompt = before[1].beam[kPrompt], square = prompt * prompt;
    const double error = atan2f(square.im, square.re + kPromptDamping) / (4 * kPi);
    const double start = before->carrier_cycles - records.first->carrier_cycles;
    cycles.push_back(start + before->doppler_hz * period_s / 2 + error);
  }
  return cycles;
}

// What a Doppler may be off by, whatever the fit shows.
double least_sigma_hz(Records records, double period_s) {
  const auto has_phase = [](const Record& record) { return record.locked == kPhaseLock; };
  const bool is_in_phase = std::all_of(records.begin(), records.end(), has_phase);
  // A signal's phase changes about as fast as its level does, in a fade or near a null.
  const double change_rad = (records.last().cn0_dbhz - records.first->cn0_dbhz) / kDbPerRadian;
  const double fade_hz = change_rad / (2 * kPi * (records.count - 1) * period_s);
  return hypot(is_in_phase ? 0 : kFrequencyLockSigmaHz, fade_hz);
}

// The Dopplers `at_periods` after the end of the first record, by a parabola and by a cubic.
Measures fit_dopplers(Records records, double at_periods, double period_s) {
  constexpr int kTerms = Polynomials::kTerms;
  const std::vector<double> cycles = signal_cycles(records, period_s);
  const int count = cycles.size();
  const Polynomials polynomials(count);
  Polynomials::Terms sums{}, norms{};
  for (int i = 0; i < count; ++i) {
    const auto values = polynomials.values(i + 0.5);
    for (int term = 0; term < kTerms; ++term) {
      sums[term] += values[term] * cycles[i];
      norms[term] += values[term] * values[term];
    }
  }
  Polynomials::Terms factors;
  for (int term = 0; term < kTerms; ++term) factors[term] = sums[term] / norms[term];
  double misfit = 0;
  for (int i = 0; i < count; ++i) {
    const auto values = polynomials.values(i + 0.5);
    double residual = cycles[i];
    for (int term = 0; term < kTerms; ++term) residual -= factors[term] * values[term];
    misfit += residual * residual;
  }

  const double snr = pow(10, lesser(records.last().cn0_dbhz, 100) / 10) * period_s;
  const double thermal = sqrt(2 * snr + 1) / (4 * kPi * greater(snr, 1e-3));
  const double sigma = greater(thermal, sqrt(misfit / count));
  const double least_hz = least_sigma_hz(records, period_s);
  const auto slopes = polynomials.slopes(at_periods);
  const auto of_degree = [&](int degree) {
    double slope = 0, gain = 0;
    for (int term = 1; term <= degree; ++term) {
      slope += factors[term] * slopes[term];
      gain += slopes[term] * slopes[term] / norms[term];
    }
    return Doppler{slope / period_s, hypot(sigma * sqrt(gain) / period_s, least_hz)};
  };
  return {of_degree(2), of_degree(3), std::nullopt};
}

}  // namespace

std::optional<Peak> measure_peak(Records records, double peak_slope) {
  Complex128 with_slopes{0, 0};
  double total = 0, slope_power = 0, with_bends = 0;
  for (const Record& record : records) {
    const Complex64 early = record.beam[kEarly], prompt = record.beam[kPrompt],
                    late = record.beam[kLate];
    total += power(prompt);
    slope_power += power(early - late);
    with_slopes = with_slopes + widen(conj(prompt) * (early - late));
    with_bends += (conj(prompt) * (prompt - (early + late) * 0.5f)).re;
  }
  const double count = records.count, signal = total - count;
  if (!(signal > kLeastPeakSnr * count && signal < HUGE_VAL)) return std::nullopt;
  const Complex128 slope = with_slopes * (1 / (2 * signal * peak_slope));
  const double sigma = sqrt(slope_power * total / (8 * count)) / (signal * peak_slope);
  // The noise in the prompt is bent as the signal is, so it is counted with it.
  const double bend = with_bends / (total * peak_slope);
  // Near zero the lag is noise, of which the loop has less. Beyond that it sets in gently.
  const double floor = kLagSigmas * sigma * kLagSigmas * sigma;
  const double lag = slope.re * slope.re > floor ? slope.re - floor / slope.re : 0;
  return Peak{lag, {bend, slope.im}, sigma};
}

std::optional<Measures> measure_epoch(Records recent, Records ahead, double after_periods,
                                      double period_s, double peak_slope) {
  int before = 0, after = 0;
  const int most_before = std::min<size_t>(recent.count, kPeakPeriods);
  const int most_after = std::min<size_t>(ahead.count, kDopplerPeriods);
  while (before < most_before && recent.end()[-1 - before].locked) ++before;
  while (after < most_after && ahead.first[after].locked) ++after;
  std::vector<Record> around(recent.end() - before, recent.end());
  around.insert(around.end(), ahead.begin(), ahead.begin() + after);
  if (around.size() < kLeastPeriods) return std::nullopt;

  const int first = std::max(before + after - 2 * kDopplerPeriods - 1, 0);
  const Records fitted{around.data() + first, around.size() - first};
  Measures measures = fit_dopplers(fitted, before - 1 - first + after_periods, period_s);
  measures.peak = measure_peak({around.data(), around.size()}, peak_slope);
  return measures;
}

}  // namespace widelane::gnss
