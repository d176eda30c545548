// What happens at the end of each code period, in three steps: aim_beam(), close_period() and
// review_period(). Only the second needs the period's correlations and holds up the next period's,
// so the GPU takes the other two while it correlates.
#pragma once

#include "widelane/gnss/beams.h"
#include "widelane/gnss/carrier_loop.h"
#include "widelane/gnss/code_loop.h"
#include "widelane/gnss/integration.h"
#include "widelane/gnss/lock.h"
#include "widelane/gnss/overlay.h"
#include "widelane/gnss/side_peaks.h"
#include "widelane/gnss/steering.h"

namespace widelane::gnss {

constexpr float kCodeDelayPeriods = 200;  // of the running means in Channel::code_delays
// A channel with no signal must not wander to where its periods outnumber the records. These are
// well beyond any true signal: twice the widest search, and 15 km/s of C/A code against carrier.
constexpr float kLargestDopplerHz = 2e5;
constexpr double kLargestCodeDriftChips = 0.05;

// What the three steps hand on to each other.
struct Closing {
  Complex64 solved[kMaxElements];  // R^-1 times the steering vector
  Complex64 prompts[kMaxElements], beam[kLags], data;
  float best_snr;  // of an MVDR beam: the steering vector times `solved`
  float amplitude, period_s;
  int sum_periods;  // how many the integration should have
  bool ends_symbol, ends_integration;
  Step step;  // that integration, if it has ended
};

// Forms the weights for the period that is about to close.
WIDELANE_SHARED void aim_beam(const Setup& setup, int n, const Complex128* covariance,
                              const Complex64* inverse, Channel& channel, Closing& closing) {
  if (channel.interrupted) return;
  array::multiply(inverse, channel.steering, n, closing.solved);
  closing.best_snr = array::dot(channel.steering, closing.solved, n).re;
  if (closing.best_snr == 0) {  // with no steering, that of one element alone is power inversion
    channel.steering[array::first_live(inverse, n)] = {1, 0};
    array::multiply(inverse, channel.steering, n, closing.solved);
    closing.best_snr = array::dot(channel.steering, closing.solved, n).re;
  }
  closing.amplitude = uses_mvdr(setup, channel)
                          ? form_mvdr_weights(n, closing.solved, closing.best_snr, channel)
                          : form_other_weights(setup, n, covariance, inverse, channel);
  closing.sum_periods = periods_to_sum(setup, channel, closing.amplitude * closing.amplitude);
  closing.ends_symbol = closing.sum_periods > 1 && ends_symbol(setup, channel);
  closing.ends_integration =
      closing.ends_symbol || channel.integration.periods + 1 >= closing.sum_periods;
}

// Runs a code discriminator on each element alone, for the space-time filter to align them by.
WIDELANE_SHARED void measure_code_delays(const Setup& setup, int n, Channel& channel) {
  for (int i = 0; i < n; ++i) {
    const Complex64* sums = channel.sums + i * kLags;
    const float late = (sums[kLate].re - sums[kEarly].re) * sums[kPrompt].re +
                       (sums[kLate].im - sums[kEarly].im) * sums[kPrompt].im;
    channel.code_delays[i] +=
        (late / (2 * setup.peak_slope) - channel.code_delays[i]) / kCodeDelayPeriods;
  }
}

// The beam's prompt of the data code beside a pilot, turned so that the symbol is its real part.
// It clears the data's sums for the next period.
WIDELANE_SHARED Complex64 take_data_prompt(const Setup& setup, int n, Complex64 pilot_prompt,
                                           Channel& channel) {
  Complex64 data{0, 0};
  for (int i = 0; i < n; ++i) {
    data = data + conj(channel.weights[i]) * channel.data_sums[i];
    channel.data_sums[i] = {0, 0};
  }
  if (!(power(pilot_prompt) > 0)) return {0, 0};
  // The carrier that both codes were correlated with holds the pilot's secondary code.
  const bool is_data_inverted = setup.data_secondary >> (channel.place % setup.data_periods) & 1;
  const float sign = is_inverted(setup, channel) != is_data_inverted ? -1 : 1;
  return data * (conj(setup.data_phase) * sign);
}

// That of the next period, from the Doppler and from how many chips earlier it should end.
WIDELANE_SHARED void set_code_rate(const Setup& setup, float advance_chips, Channel& channel) {
  const float doppler_hz = clampf(float(channel.doppler_hz), -kLargestDopplerHz, kLargestDopplerHz);
  if (fabsf(doppler_hz) == kLargestDopplerHz) channel.doppler_hz = doppler_hz;
  channel.code_drift_chips =
      clamp(channel.code_drift_chips, -kLargestCodeDriftChips, kLargestCodeDriftChips);
  const float faster = doppler_hz / setup.carrier_hz;
  const float shorter = (faster + advance_chips / setup.code_chips) / (1 + faster);
  channel.samples_per_chip = setup.samples_per_chip - setup.samples_per_chip * shorter;
}

// Adds channel.sums to the integration, steers the loops if that ends, and starts the next period.
WIDELANE_SHARED void close_period(const Setup& setup, int n, Channel& channel, Closing& closing) {
  const double samples = setup.code_chips * channel.samples_per_chip;
  const double exact_period_s = samples * setup.sample_s;
  const float period_s = closing.period_s = float(exact_period_s);
  channel.start += samples;
  channel.carrier_cycles += channel.doppler_hz * exact_period_s;
  channel.doppler_hz += channel.carrier.rate_hz_s * period_s + channel.carrier.correction_hz;
  channel.carrier.correction_hz = 0;

  Complex64 beam[kLags] = {};
  float advance_chips = float(channel.code_drift_chips);
  if (!channel.interrupted) {
    float amplitude = closing.amplitude;
    for (int i = 0; i < n; ++i) {
      closing.prompts[i] = channel.sums[i * kLags + kPrompt];
      if (!(amplitude > 0)) continue;
      for (int lag = 0; lag < kLags; ++lag) {
        beam[lag] = beam[lag] + conj(channel.weights[i]) * channel.sums[i * kLags + lag];
      }
    }
    if (setup.aligns) measure_code_delays(setup, n, channel);
    // The first steering vector has an arbitrary scale, and so has the amplitude drawn from it.
    if (channel.updates == 0) {
      amplitude = sqrtf(greaterf(power(beam[kPrompt]) - 1, kLeastFirstSnr));
      closing.amplitude = amplitude;
    }
    Integration& sum = channel.integration;
    for (int lag = 0; lag < kLags; ++lag) sum.beam[lag] = sum.beam[lag] + beam[lag];
    sum.amplitude += amplitude;
    ++sum.periods;
    if (closing.ends_integration) {
      const Step step = finish_integration(sum, period_s);
      steer_phase(setup, step, channel);
      advance_chips += steer_code(setup, step, channel);
      closing.step = step;
    }
  }
  for (int lag = 0; lag < kLags; ++lag) closing.beam[lag] = beam[lag];
  closing.data = beam[kPrompt];
  if (has_pilot(setup)) closing.data = take_data_prompt(setup, n, beam[kPrompt], channel);

  if (is_probing(setup, channel)) {
    const float snr = closing.amplitude * closing.amplitude;
    const float jump_chips = weigh_probes(n, beam[kPrompt], snr, channel);
    if (jump_chips != 0) jump_to_main_peak(jump_chips, channel);
  }
  ++channel.period;
  channel.place = channel.place + 1 == setup.pattern_periods ? 0 : channel.place + 1;
  if (channel.search.found && channel.place % setup.slices == 0) adopt_overlay(setup, channel);
  set_code_rate(setup, advance_chips, channel);
}

WIDELANE_SHARED void start_integration(int n, Channel& channel) {
  channel.integration = {};
  channel.learning.symbols = {0, 0};
  for (int i = 0; i < n; ++i) channel.learning.residuals[i] = {0, 0};
}

// What need not be done before the next period can be correlated.
WIDELANE_SHARED void learn_from_period(const Setup& setup, int n, const Complex64* inverse,
                                       const Closing& closing, Channel& channel) {
  // The first period's phase error has been taken out whole, which leaves its prompt real.
  const Complex64 prompt =
      channel.updates ? closing.beam[kPrompt] : Complex64{closing.amplitude, 0};
  pair_prompt(prompt, closing.sum_periods, closing.ends_symbol, channel);
  measure_scatter(prompt, channel);
  if (!has_pilot(setup) && setup.symbol_periods > 1) {
    const int place = (channel.place + setup.pattern_periods - 1) % setup.symbol_periods;
    find_edges(setup.symbol_periods, place, prompt, channel.edges);
  }
  if (channel.seeks_overlay) seek_overlay(setup, prompt, channel);

  const bool can_learn = closing.best_snr > 0;
  if (can_learn) {
    gather_residuals(n, closing.prompts, inverse, closing.solved, closing.best_snr, channel);
  }
  if (closing.ends_integration) {
    const Step& step = closing.step;
    if (can_learn) {
      learn_steering(setup, n, step.periods, closing.period_s, closing.best_snr, inverse, channel);
    }
    test_lock(step, closing.sum_periods, channel.integration.pairs, channel);
    steady_rate(step, channel);
    gather_frequency(setup, step, channel.integration.pairs, channel);
    start_integration(n, channel);
  }
  const float snr = closing.amplitude * closing.amplitude;
  channel.cn0_dbhz = cn0_dbhz(snr, setup.code_chips, closing.period_s);
  ++channel.updates;
}

// Learns from the period just closed, and records it. `first_sample` is the current block's.
WIDELANE_SHARED void review_period(const Setup& setup, int n, const Complex64* inverse,
                                   Int64 first_sample, const Closing& closing, Channel& channel,
                                   Record& record) {
  const Complex64* beam = closing.beam;
  if (channel.interrupted) {
    start_integration(n, channel);
    channel.earlier = {};
  } else {
    learn_from_period(setup, n, inverse, closing, channel);
  }
  const int locked = channel.interrupted ? kUnlocked : channel.locked;
  channel.unlocked_periods = locked ? 0 : channel.unlocked_periods + 1;
  channel.interrupted = 0;

  const double whole_samples = floor(channel.start);
  record.period = channel.period - 1;
  record.sample = first_sample + Int64(whole_samples);
  record.fraction = channel.start - whole_samples;
  record.carrier_cycles = channel.carrier_cycles;
  record.doppler_hz = float(channel.doppler_hz);
  record.cn0_dbhz = channel.cn0_dbhz;
  record.prn = channel.prn;
  // The carrier's phase means nothing until the pilot's sign and its main peak are known.
  const bool is_settled = !channel.seeks_overlay && (!setup.is_boc || channel.sides.is_centred);
  record.locked = locked && !is_settled ? kFrequencyLock : locked;
  for (int lag = 0; lag < kLags; ++lag) record.beam[lag] = beam[lag];
  record.data = closing.data;
}

}  // namespace widelane::gnss
