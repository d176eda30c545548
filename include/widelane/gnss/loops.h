// What happens at the end of each code period: beamforming, steering, loops and lock tests.
// Beam outputs are scaled to unit noise power, so |signal|^2 is the period's SNR.
#pragma once

#include "widelane/array/solve.h"
#include "widelane/gnss/channel.h"

namespace widelane::gnss {

constexpr int kSettlePeriods = 32;
constexpr double kPowerPeriods = 200, kLockPeriods = 100;
constexpr float kLatenessPeriods = 200;

// The covariance of the prompts' noise and its inverse, from the last kWindowBlocks statistics.
// A block of zeros is a gap: it gets a zero covariance, and channels coast through it.
WIDELANE_SHARED void solve_window(const Complex128* newest, int n, int code_chips,
                                  Complex128* covariance, Complex128* inverse) {
  const int size = statistics_size(n);
  double chips = 0;
  for (int b = 0; b < kWindowBlocks; ++b) chips += newest[n * n - b * size].re;
  const double scale = newest[n * n].re > 0 ? code_chips / chips : 0;
  for (int i = 0; i < n * n; ++i) {
    Complex128 sum{0, 0};
    for (int b = 0; b < kWindowBlocks; ++b) sum = sum + newest[i - b * size];
    covariance[i] = sum * scale;
  }
  // No loading is needed: in a chip-long sum a satellite lies below the noise, so a steering error
  // cannot cancel it, and invert() itself removes dependent elements.
  array::invert(covariance, n, 0, inverse);
}

// Refines channel.steering from one period's prompts; `solved` is R^-1 times the steering vector.
WIDELANE_SHARED void learn_steering(const Setup& setup, int n, double period_s,
                                    const Complex128* prompts, const Complex128* inverse,
                                    const Complex128* solved, Channel& channel) {
  Complex128* a = channel.steering;
  const double snr = array::dot(a, solved, n).re;
  if (!(snr > 0)) return;
  const Complex128 symbol = array::dot(solved, prompts, n) * (1 / snr);
  const double measured = power(symbol) * snr - 1;

  // Amplitude. Once settled, a satellite buried by a jammer keeps its last known strength.
  const double count = double(channel.updates + 1);
  double target;
  if (channel.updates < kSettlePeriods) {
    target = greater(channel.updates ? snr + (measured - snr) / count : measured, 0.5);
  } else {
    const double trust = snr * snr / (snr * snr + 0.1) / lesser(count, kPowerPeriods);
    target = snr + trust * lesser(measured - snr, 10 * (snr + 1));
  }
  const double rescale = sqrt(target / snr);

  // Direction, by Oja's rule. Scaling the step by R^-1 all but stops learning along a jammer, whose
  // cross-correlation would otherwise pass for signal; row by row, it ignores element gains.
  channel.steering_periods = lesser(channel.steering_periods + 1, setup.steering_time_s / period_s);
  const double rate = 1 / greater(channel.steering_periods, n);
  const Complex128 step = conj(symbol) * (rate * snr / greater(target + 1, measured + 1));
  Complex128 residual[kMaxElements], whitened[kMaxElements];
  for (int i = 0; i < n; ++i) residual[i] = prompts[i] - a[i] * symbol;
  array::multiply(inverse, residual, n, whitened);
  for (int i = 0; i < n; ++i) {
    const double own = inverse[i * n + i].re;
    a[i] = (a[i] + (own > 0 ? whitened[i] * (1 / own) : residual[i]) * step) * rescale;
  }

  // Turn slowly until the first element is real, so the carrier phase is that element's.
  const double turn = -rate * a[0].im * sqrt(n / array::dot(a, a, n).re);
  for (int i = 0; i < n; ++i) a[i] = a[i] * Complex128{1 - turn * turn / 2, turn};
}

// Sets channel.weights for unit noise and returns the satellite's amplitude in that beam.
WIDELANE_SHARED double form_weights(const Setup& setup, int n, const Complex128* covariance,
                                    const Complex128* inverse, const Complex128* solved,
                                    Channel& channel) {
  Complex128* w = channel.weights;
  if (!channel.fixed_weights) {
    if (setup.method == array::kApplebaum && channel.updates > 0) {
      array::applebaum_step(covariance, channel.steering, n, w);
    } else if (setup.method == array::kPowerInversion) {
      array::invert_power(inverse, n, w);
    } else if (setup.method == array::kFirstElement) {
      for (int i = 0; i < n; ++i) w[i] = {i == 0 ? 1.0 : 0.0, 0};
    } else {
      for (int i = 0; i < n; ++i) w[i] = solved[i];
    }
  }
  Complex128 rw[kMaxElements];
  array::multiply(covariance, w, n, rw);
  const double noise = array::dot(w, rw, n).re;
  const Complex128 response = array::dot(w, channel.steering, n);
  if (!(noise > 0 && power(response) > 0)) return 0;
  // A real response keeps the carrier phase where it was, however the weights move.
  const double norm = 1 / sqrt(noise * power(response));
  for (int i = 0; i < n; ++i) w[i] = w[i] * (response * norm);
  return power(response) * norm;
}

// Returns the correction to the carrier phase, in cycles, and corrects the Doppler.
WIDELANE_SHARED double steer_carrier(const Setup& setup, double period_s, Complex128 prompt,
                                     double amplitude, Channel& channel) {
  if (channel.updates == 0) return atan2f(prompt.im, prompt.re) / (2 * kPi);
  // A Costas detector with a soft bit decision, which a pilot does not need. Its gain fades with
  // the SNR, so a jammed channel coasts instead of wandering.
  const double snr = amplitude * amplitude;
  const double bit = setup.codes > 1 ? 1 : tanhf(float(2 * amplitude * prompt.re));
  const double error = clamp(prompt.im * bit * amplitude / (snr + 0.25), -1.5, 1.5) / (2 * kPi);
  const double natural = setup.pll_bandwidth_hz / 0.53;  // rad/s, at a damping of 0.707
  channel.doppler_hz += natural * natural * period_s * error;

  const double assist = clamp(1 - 2 * channel.phase_lock, 0, 1);
  const double turn = (prompt * conj(channel.last_prompt)).im * snr / ((snr + 1) * (snr + 1));
  channel.doppler_hz += assist * 4 * setup.fll_bandwidth_hz * clamp(turn, -1, 1) / (2 * kPi);
  return greater(1.414 * natural * period_s, 1 / double(channel.updates + 1)) * error;
}

// Returns how many chips earlier the next period should end.
WIDELANE_SHARED double steer_code(const Setup& setup, double period_s, const Complex128* beam,
                                  double amplitude, Channel& channel) {
  const double snr = amplitude * amplitude;
  const double slope = ((beam[0] - beam[2]) * conj(beam[1])).re;
  const double error = clamp(slope * snr / (2 * (snr * snr + 0.25)), -1, 1);
  const double gain = 3.2 * setup.dll_bandwidth_hz * period_s;
  channel.code_drift_chips += gain * gain / 4 * error;
  return greater(gain, 1.5 / double(channel.updates + 16)) * error + channel.code_drift_chips;
}

WIDELANE_SHARED void test_lock(Complex128 prompt, double snr, Channel& channel) {
  const double count = lesser(double(channel.updates), kLockPeriods);
  if (count < 1) return;
  const double total = power(prompt) + 1e-30, quadrature = 2 * prompt.im * prompt.im;
  const double kept = (prompt * conj(channel.last_prompt)).re;
  channel.phase_lock += (1 - quadrature / total - channel.phase_lock) / count;
  channel.continuity += (clamp(kept, -1, 1) - channel.continuity) / count;
  channel.scatter += (lesser(quadrature, 8) - channel.scatter) / count;

  const bool in_phase = channel.phase_lock > (channel.locked ? 0.15 : 3.2 / sqrt(count));
  // A Costas loop also locks half the period rate away, where the prompt alternates in sign.
  const bool on_frequency = channel.continuity > 0;
  // A CDMA or CW jammer counts in the covariance but repeats every period, so the prompt scatters
  // less than the unit noise predicts. Its cross-correlation reaches about 12 times that missing
  // power, and a satellite has to stand clear of it.
  const bool above_jammer = snr > 20 * (1 - 2 * channel.scatter);
  channel.locked = in_phase && on_frequency && above_jammer;
}

// The satellite is part of the covariance, and 2/3 of its power survives a chip-long sum.
WIDELANE_SHARED double cn0_dbhz(double snr, int code_chips, double period_s) {
  const double noise = greater(1 - snr * (2.0 / 3) / code_chips, 0.1);
  return 10 * log10f(float(greater(snr / (noise * period_s), 1)));
}

// A period ends in three steps. Only close_period() needs its correlations and holds up the next
// period's, so the GPU takes the other two while it correlates.
struct Closing {
  Complex128 solved[kMaxElements];  // R^-1 times the steering vector
  Complex128 prompts[kMaxElements], beam[kLags], data;
  double amplitude, period_s;
};

WIDELANE_SHARED void aim_beam(const Setup& setup, int n, const Complex128* covariance,
                              const Complex128* inverse, Channel& channel, Closing& closing) {
  if (channel.interrupted) return;
  array::multiply(inverse, channel.steering, n, closing.solved);
  if (!(array::dot(channel.steering, closing.solved, n).re > 0)) {
    channel.steering[array::first_live(inverse, n)] = {1, 0};
    array::multiply(inverse, channel.steering, n, closing.solved);
  }
  closing.amplitude = form_weights(setup, n, covariance, inverse, closing.solved, channel);
}

// Steers the loops by channel.sums, and starts the next period.
WIDELANE_SHARED void close_period(const Setup& setup, int n, Channel& channel, Closing& closing) {
  const double samples = setup.code_chips * channel.samples_per_chip;
  const double period_s = closing.period_s = samples / setup.rate_hz;
  channel.start += samples;
  channel.carrier_cycles += channel.doppler_hz * period_s;

  Complex128 beam[kLags] = {};
  double advance_chips = channel.code_drift_chips;
  if (!channel.interrupted) {
    double amplitude = closing.amplitude;
    for (int i = 0; i < n; ++i) {
      closing.prompts[i] = widen(channel.sums[i * kLags + 1]);
      if (!(amplitude > 0)) continue;
      for (int lag = 0; lag < kLags; ++lag) {
        beam[lag] = beam[lag] + conj(channel.weights[i]) * widen(channel.sums[i * kLags + lag]);
      }
    }
    for (int i = 0; setup.aligns && i < n; ++i) {
      const Complex64* sums = channel.sums + i * kLags;
      const float late =
          (sums[2].re - sums[0].re) * sums[1].re + (sums[2].im - sums[0].im) * sums[1].im;
      channel.lateness[i] += (late / 2 - channel.lateness[i]) / kLatenessPeriods;
    }
    // The first steering vector has an arbitrary scale, and so has the amplitude drawn from it.
    if (channel.updates == 0)
      closing.amplitude = amplitude = sqrt(greater(power(beam[1]) - 1, 0.5));
    channel.carrier_cycles += steer_carrier(setup, period_s, beam[1], amplitude, channel);
    advance_chips = steer_code(setup, period_s, beam, amplitude, channel);
  }
  for (int lag = 0; lag < kLags; ++lag) closing.beam[lag] = beam[lag];
  closing.data = beam[1];
  if (setup.codes > 1) {
    Complex128 data{0, 0};
    for (int i = 0; i < n; ++i) {
      data = data + conj(channel.weights[i]) * widen(channel.data_sums[i]);
      channel.data_sums[i] = {0, 0};
    }
    // The data leads the pilot by a quarter cycle.
    const int inverted = overlay_bit(setup.pilot_overlay ^ setup.data_overlay, channel.period);
    closing.data = data * Complex128{0, power(beam[1]) > 0 ? 2.0 * inverted - 1 : 0};
  }
  ++channel.period;
  // A channel with no signal must not wander to where its periods outnumber the records.
  channel.doppler_hz = clamp(channel.doppler_hz, -2e5, 2e5);
  channel.code_drift_chips = clamp(channel.code_drift_chips, -0.05, 0.05);
  const double chip_rate_hz = setup.chip_rate_hz * (1 + channel.doppler_hz / setup.carrier_hz);
  channel.samples_per_chip = setup.rate_hz / chip_rate_hz * (1 - advance_chips / setup.code_chips);
}

// Learns from the period just closed, and records it. `first_sample` is the current block's.
WIDELANE_SHARED void review_period(const Setup& setup, int n, const Complex128* inverse,
                                   Int64 first_sample, const Closing& closing, Channel& channel,
                                   Record& record) {
  const Complex128* beam = closing.beam;
  if (!channel.interrupted) {
    const double snr = closing.amplitude * closing.amplitude;
    learn_steering(setup, n, closing.period_s, closing.prompts, inverse, closing.solved, channel);
    test_lock(beam[1], snr, channel);
    channel.cn0_dbhz = cn0_dbhz(snr, setup.code_chips, closing.period_s);
    channel.last_prompt = channel.updates ? beam[1] : Complex128{closing.amplitude, 0};
    ++channel.updates;
  }
  const bool locked = channel.locked && !channel.interrupted;
  channel.unlocked_periods = locked ? 0 : channel.unlocked_periods + 1;
  channel.interrupted = 0;

  const double whole = floor(channel.start);
  record = {channel.period - 1,
            first_sample + Int64(whole),
            channel.start - whole,
            channel.carrier_cycles,
            float(channel.doppler_hz),
            float(channel.cn0_dbhz),
            channel.prn,
            locked,
            {narrow(beam[0]), narrow(beam[1]), narrow(beam[2])},
            narrow(closing.data)};
}

}  // namespace widelane::gnss
