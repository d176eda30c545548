// The state and results of a tracking channel. Python sees these structs as NumPy dtypes.
#pragma once

#include "widelane/portable.h"

namespace widelane::gnss {

constexpr int kLags = 3;  // early, prompt, late
constexpr int kOverlayPeriods = 20;
constexpr int kWindowBlocks = 8;  // blocks whose covariances are summed for one solve

struct Setup {
  double rate_hz, chip_rate_hz, carrier_hz;
  double pll_bandwidth_hz, fll_bandwidth_hz, dll_bandwidth_hz;
  double half_spacing_chips, steering_time_s;
  int elements, code_chips, method;
  int channels;
  int table_size;  // floats in one channel's row of run edges, and of run signs
  int capacity;    // records that one channel may write in one call
  int aligns;      // whether to keep Channel::lateness
  int chip_step;   // the covariance takes one chip in this many
  int codes;       // 2 if the loops follow a pilot, and the data has a code of its own
  int pilot_overlay, data_overlay;  // bit p % kOverlayPeriods inverts period p
};

struct Channel {
  int prn;        // 0 marks a free channel
  int runs[2];    // stretches of equal chips in each code
  int run_slack;  // how far a run's number can lie from that of evenly spaced runs
  int fixed_weights, locked;
  int interrupted;  // this period overlaps a block with no signal in it
  int records;      // written in this call
  Int64 first_period, period, updates, unlocked_periods;

  double start;  // of this code period, in samples from the first sample of the current block
  double samples_per_chip;
  double carrier_cycles;  // Doppler phase at `start`
  double doppler_hz;
  double code_drift_chips;  // per period, beyond what the Doppler explains

  double steering_periods;  // how many periods' worth of evidence `steering` holds
  double cn0_dbhz;
  double phase_lock, continuity, scatter;  // running means behind the lock tests
  Complex128 last_prompt;
  Complex128 steering[kMaxElements];  // the satellite's part of each element's prompt
  Complex128 weights[kMaxElements];
  Complex64 sums[kMaxElements * kLags];  // of this period so far, [element][lag]
  float lateness[kMaxElements];  // running mean of each element's code error in chips, times its
                                 // power
  Complex64 data_sums[kMaxElements];  // the data code's prompts
};

// One code period of one channel. Times and phases are those at its end.
struct Record {
  Int64 period, sample;
  double fraction, carrier_cycles;
  float doppler_hz, cn0_dbhz;
  int prn, locked;
  Complex64 beam[kLags];
  Complex64 data;  // the prompt that carries the data, in its real part
};

// A block's statistics are elements^2 + 1 complex values: the sum of x x^H over its chip-long
// sums x, then the number of those sums and the number of damaged sample values.
WIDELANE_SHARED int statistics_size(int elements) { return elements * elements + 1; }

// The stretch of the current period that lies in a block of `length` samples. Sample n covers
// positions n to n + 1 of the block's running sum, so position = time + 1/2.
struct Piece {
  float origin;  // position of the period's first chip
  float low, high;
  float samples_per_chip, lag;
  float cycles, cycles_per_chip;  // carrier phase at the first chip, and its slope
  bool closes;                    // the period ends in this block
};

WIDELANE_SHARED int overlay_bit(int overlay, Int64 period) {
  return overlay ? overlay >> int(period % kOverlayPeriods) & 1 : 0;
}

// The chip-long sums that a block's covariance is made of.
WIDELANE_SHARED int sampled_chips(const Setup& setup, int length) {
  return int(length / (setup.rate_hz / setup.chip_rate_hz) + 1e-6) / setup.chip_step;
}

WIDELANE_SHARED Piece next_piece(const Setup& setup, const Channel& channel, int length) {
  const double origin = channel.start + 0.5;
  const double end = origin + setup.code_chips * channel.samples_per_chip;
  return {float(origin),
          float(clamp(origin, 0, length)),
          float(clamp(end, 0, length)),
          float(channel.samples_per_chip),
          float(setup.half_spacing_chips * channel.samples_per_chip),
          float(channel.carrier_cycles - floor(channel.carrier_cycles) +
                0.5 * overlay_bit(setup.pilot_overlay, channel.period)),
          float(channel.doppler_hz * channel.samples_per_chip / setup.rate_hz),
          end <= length};
}

}  // namespace widelane::gnss
