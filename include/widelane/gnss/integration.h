// Coherent integration. A strong signal steers the loops in every code period. A weak one's periods
// are summed first, over up to a whole data symbol once the symbols' edges have been found.
//
// Beam outputs have noise of unit power, so |signal|^2 is an SNR. Over a millisecond, an SNR of 1
// is 30 dB-Hz.
#pragma once

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// At this SNR of a sum, its data bit is wrong once in 140 times and costs the loops next to
// nothing.
constexpr float kWantedSnr = 3;
// While the edges are not known, one sum in 13 of this length spans a change of a 20 ms bit.
constexpr int kLongestBlindSum = 4;
// A pilot could be summed for longer, but the oscillator would not keep still.
constexpr int kLongestPilotSum = 20;

// How many periods to sum, for a period's SNR. They divide a symbol evenly.
WIDELANE_SHARED int periods_to_sum(const Setup& setup, const Channel& channel, float snr) {
  if (snr >= kWantedSnr || channel.updates == 0) return 1;
  const int whole = follows_pilot(setup, channel) ? kLongestPilotSum : setup.symbol_periods;
  const bool is_blind = !has_pilot(setup) && !channel.edges.known;
  int periods = 1;
  while (periods < whole && (periods * snr < kWantedSnr || whole % periods != 0)) ++periods;
  return is_blind && periods > kLongestBlindSum ? kLongestBlindSum : periods;
}

// Whether the period that is about to close is known to be the last of a data symbol.
WIDELANE_SHARED bool ends_symbol(const Setup& setup, const Channel& channel) {
  return channel.edges.known && channel.place % setup.symbol_periods == channel.edges.last_period;
}

WIDELANE_SHARED void add_pairs(const Pairs& more, Pairs& pairs) {
  pairs.products = pairs.products + more.products;
  pairs.weight += more.weight;
  pairs.lag_periods += more.lag_periods;
}

// Pairs a prompt with the earlier ones, which fade over the length of a sum and end with a symbol.
WIDELANE_SHARED void pair_prompt(Complex64 prompt, int sum_periods, bool is_last_of_symbol,
                                 Channel& channel) {
  Pairs& earlier = channel.earlier;
  add_pairs({prompt * earlier.products, earlier.weight, earlier.lag_periods},
            channel.integration.pairs);
  const float kept = sum_periods == 1 ? 0 : 1 - 1.0f / sum_periods;
  earlier.products = earlier.products * kept + conj(prompt);
  earlier.weight = earlier.weight * kept + 1;
  earlier.lag_periods = earlier.lag_periods * kept + earlier.weight;
  if (is_last_of_symbol) earlier = {};
}

// A finished integration, scaled to noise of unit power.
struct Step {
  Complex64 beam[kLags];
  float amplitude, snr;  // as expected of the prompt
  float duration_s;
  int periods;
};

WIDELANE_SHARED Step finish_integration(const Integration& sum, float period_s) {
  const float scale = sum.periods == 1 ? 1 : 1 / sqrtf(float(sum.periods));
  Step step;
  for (int lag = 0; lag < kLags; ++lag) step.beam[lag] = sum.beam[lag] * scale;
  step.amplitude = sum.amplitude * scale;
  step.snr = step.amplitude * step.amplitude;
  step.duration_s = sum.periods * period_s;
  step.periods = sum.periods;
  return step;
}

// The energies are running means over this many symbols.
constexpr int kEdgeSymbols = 200;
// The best and the worst of them differ by two deviations in noise, and by this many in a signal.
constexpr float kEdgeSigmas = 6;

// A sum over one symbol has the most energy where it spans no edge. An edge that is found a period
// off costs 0.4 dB, and is put right as the evidence grows. `place` is the period's number modulo
// `symbol_periods`.
WIDELANE_SHARED void find_edges(int symbol_periods, int place, Complex64 prompt,
                                SymbolEdges& edges) {
  edges.sliding_sum = edges.sliding_sum + prompt - edges.prompts[place];
  edges.prompts[place] = prompt;
  if (edges.symbols > 0) {  // the first symbol only fills the sum
    const float energy = power(edges.sliding_sum) / symbol_periods;
    edges.energies[place] += (energy - edges.energies[place]) / edges.symbols;
  }
  if (place + 1 < symbol_periods) return;

  edges.sliding_sum = {0, 0};  // summed anew, so that no rounding builds up
  for (int i = 0; i < symbol_periods; ++i) edges.sliding_sum = edges.sliding_sum + edges.prompts[i];
  int best = 0, worst = 0;
  for (int i = 1; i < symbol_periods; ++i) {
    if (edges.energies[i] > edges.energies[best]) best = i;
    if (edges.energies[i] < edges.energies[worst]) worst = i;
  }
  const float lead = edges.energies[best] - edges.energies[worst];
  const float variance = 2 * edges.energies[best] - 1;  // of one symbol's energy
  if (lead * lead * edges.symbols > kEdgeSigmas * kEdgeSigmas * greaterf(variance, 1)) {
    edges.known = 1;
    edges.last_period = best;
  }
  if (edges.symbols < kEdgeSymbols) ++edges.symbols;
}

}  // namespace widelane::gnss
