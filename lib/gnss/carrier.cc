#include <algorithm>
#include <vector>

#include "widelane/gnss/search.h"

namespace widelane::gnss {

// Tries every turn with every place of the bit edges.
double fit_carrier(const Complex128* prompts, int periods, int periods_per_bit, double* signs) {
  constexpr int kTurns = 256;
  std::vector<Complex128> sums(periods + 1);
  double best_fit = -1, best_turn = 0;
  for (int t = 0; t < kTurns; ++t) {
    const double turn = double(t < kTurns / 2 ? t : t - kTurns) / kTurns;
    const Complex128 step{cos(2 * kPi * turn), -sin(2 * kPi * turn)};
    Complex128 carrier{1, 0};
    for (int p = 0; p < periods; ++p, carrier = carrier * step) {
      sums[p + 1] = sums[p] + prompts[p] * carrier;
    }
    for (int edge = 0; edge < periods_per_bit; ++edge) {
      const auto each_bit = [&](const auto& visit) {
        for (int first = edge - periods_per_bit; first < periods; first += periods_per_bit) {
          const int from = std::max(first, 0), to = std::min(first + periods_per_bit, periods);
          visit(sums[to] - sums[from], from, to);
        }
      };
      // Bits differ only in sign, so their squares share one phase. Halving it gives their axis.
      Complex128 square{0, 0};
      each_bit([&](Complex128 bit, int, int) { square = square + bit * bit; });
      const double size = sqrt(power(square));
      const Complex128 axis = square.re >= 0 ? Complex128{size + square.re, square.im}
                                             : Complex128{square.im, size - square.re};
      double fit = 0;
      each_bit([&](Complex128 bit, int, int) { fit += fabs((bit * conj(axis)).re); });
      fit = fit * fit / (power(axis) + 1e-300);
      if (fit <= best_fit) continue;
      best_fit = fit, best_turn = turn;
      each_bit([&](Complex128 bit, int from, int to) {
        std::fill(signs + from, signs + to, (bit * conj(axis)).re < 0 ? -1 : 1);
      });
    }
  }
  return best_turn;
}

}  // namespace widelane::gnss
