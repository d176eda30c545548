// Refines a detection's Doppler from its prompts, whose data bits are unknown, by trying every
// frequency with every place of the bit edges.
#include <algorithm>
#include <vector>

#include "widelane/gnss/search.h"

namespace widelane::gnss {
namespace {

// Across one cycle a period: steps of 3.9 Hz for periods of a millisecond.
constexpr int kFrequencies = 256;

// The prompts cut into bits. `running` is their running sum, and a bit starts at period `edge`.
struct Bits {
  const Complex128* running;
  int periods, periods_per_bit, edge;

  // Calls visit(sum of the bit's prompts, its first period, the one after its last).
  template <class Visit>
  void each(const Visit& visit) const {
    for (int first = edge - periods_per_bit; first < periods; first += periods_per_bit) {
      const int from = std::max(first, 0), to = std::min(first + periods_per_bit, periods);
      visit(running[to] - running[from], from, to);
    }
  }

  // The direction, of any length, along which the bits lie. They differ only in sign, so their
  // squares share one phase, and this has half of it.
  Complex128 axis() const {
    Complex128 square{0, 0};
    each([&](Complex128 bit, int, int) { square = square + bit * bit; });
    const double size = sqrt(power(square));
    // Both forms give that direction. Each is taken where it does not cancel.
    return square.re >= 0 ? Complex128{size + square.re, square.im}
                          : Complex128{square.im, size - square.re};
  }

  // The power of all bits together, each with the sign that it shows along the axis.
  double coherent_power(Complex128 axis) const {
    double sum = 0;
    each([&](Complex128 bit, int, int) { sum += fabs((bit * conj(axis)).re); });
    return sum * sum / (power(axis) + 1e-300);  // never zero
  }
};

}  // namespace

double fit_carrier(const Complex128* prompts, int periods, int periods_per_bit, double* signs) {
  std::vector<Complex128> running(periods + 1);
  double best_power = -1, best_frequency = 0;
  for (int step = 0; step < kFrequencies; ++step) {
    const double frequency =
        double(step < kFrequencies / 2 ? step : step - kFrequencies) / kFrequencies;
    const Complex128 turn{cos(2 * kPi * frequency), -sin(2 * kPi * frequency)};
    Complex128 carrier{1, 0};
    for (int p = 0; p < periods; ++p) {
      running[p + 1] = running[p] + prompts[p] * carrier;
      carrier = carrier * turn;
    }
    for (int edge = 0; edge < periods_per_bit; ++edge) {
      const Bits bits{running.data(), periods, periods_per_bit, edge};
      const Complex128 axis = bits.axis();
      const double coherent_power = bits.coherent_power(axis);
      if (coherent_power <= best_power) continue;
      best_power = coherent_power;
      best_frequency = frequency;
      bits.each([&](Complex128 bit, int from, int to) {
        std::fill(signs + from, signs + to, (bit * conj(axis)).re < 0 ? -1 : 1);
      });
    }
  }
  return best_frequency;
}

}  // namespace widelane::gnss
