// The state and results of a tracking channel. Python sees these structs as NumPy dtypes.
//
// A period here always lasts a millisecond. A longer code is tracked in slices of that length.
//
// Most GPUs are 64 times slower at doubles, so only what accumulates time and phase is one.
#pragma once

#include "widelane/portable.h"

namespace widelane::gnss {

constexpr int kEarly = 0, kPrompt = 1, kLate = 2, kLags = 3;
constexpr int kProbes = 2;        // of side_peaks.h
constexpr int kWindowBlocks = 8;  // blocks whose covariances are summed for one solve
constexpr int kMaxNulls = 2;
constexpr int kMaxSignals = 3;  // in one band
constexpr int kMaxSlices = 10;
constexpr int kMaxSymbolPeriods = 20;
constexpr int kOverlayWords = 29;  // of 64 bits, for the 1,800 chips of B1C's secondary code
using Bits = unsigned long long;
// So many int16 samples can be summed in 32 bits. Longer blocks are summed as floats.
constexpr int kMostExactSamples = 65536;

// What the channels of one signal share. A bank has one for each of its signals, which differ only
// in the part that describes the signal, and in the spacing.
struct Setup {
  // The band.
  double rate_hz, sample_s;
  int elements;
  int aligns;  // whether to keep Channel::code_delays
  // A jammer is not the same to plain chips as to those of BOC, so each shape of chip has its own
  // statistics. The first shape is the first signal's, and a second is that of BOC.
  int shapes, live_shapes;  // how many there is room for, and how many are being measured

  // The signal. Its first code is the tracked one; a second is the data beside a pilot.
  double chip_rate_hz, samples_per_chip;  // without Doppler
  float carrier_hz;
  Complex64 data_phase;  // of the data's carrier against the pilot's
  Int64 data_secondary;  // bit p % data_periods inverts the data's period p
  int data_periods;
  int pattern_periods;  // after which the secondary codes and the symbols all start again
  int codes, slices;
  int code_chips;      // in a period
  int symbol_periods;  // for which the tracked code keeps its sign, unless a pilot's is known
  int is_boc, shape;
  float peak_slope;  // the share of the correlation's peak that is lost with each chip of delay
  int chip_step;     // the covariance takes one chip in this many
  int short_runs;    // whether a block holds well over a thousand runs

  // The beams and the loops.
  int method;  // an array::Method
  float pll_bandwidth_hz, fll_bandwidth_hz, dll_bandwidth_hz;
  float half_spacing_chips, steering_time_s;
  int null_count;
  Complex128 nulls[kMaxNulls * kMaxElements];  // the signatures of spoofers, [null][element]

  // The sizes of the tables.
  int channels;
  int table_size;   // floats in a row of run edges, or of run signs: one slice of one code
  int slot_floats;  // in all of a channel's rows, which lie as [slice][code][table_size]
  int capacity;     // records that one channel may write in one call
};

// How well a channel holds its signal: the values of `locked`.
enum Lock : int { kUnlocked, kPhaseLock, kFrequencyLock };

// Which of a satellite's signals a channel follows: the values of `role`. Only the beam of a false
// one does not keep to the nulls.
enum Role : int { kOwn, kTwin, kFalse };

// Products of each prompt with the conjugates of those just before it. Noise adds nothing to their
// mean, so their size shows a signal and their angle its frequency, with or without phase lock.
struct Pairs {
  Complex64 products;
  float weight;       // how many there are
  float lag_periods;  // the sum of how far apart each two prompts lie
};

// The code periods that are summed coherently for one step of the loops; see integration.h.
struct Integration {
  Complex64 beam[kLags];
  float amplitude;  // the sum of those expected of the prompts
  Pairs pairs;
  int periods;
};

// Where the data symbols start, found from the energy of a sum that slides over one symbol.
struct SymbolEdges {
  Complex64 sliding_sum;
  Complex64 prompts[kMaxSymbolPeriods];  // the last symbol's, by period modulo symbol_periods
  float energies[kMaxSymbolPeriods];     // running means, by the period with which the sum ends
  int symbols;                           // that have gone into them
  int known, last_period;                // of a symbol, modulo symbol_periods
};

// The state of carrier_loop.h, beyond the phase and the Doppler.
struct CarrierLoop {
  float rate_hz_s;         // of the Doppler
  float steady_rate_hz_s;  // its mean in phase lock, or what navigation expects
  float bandwidth_hz;
  float widening;  // of the bandwidth under stress, as a share of the calm one
  float mean_error_rad;
  // What the frequency loop has gathered since its last step.
  Pairs pairs;
  float information, gathered_s;
  float correction_hz;  // its step, which is taken when the next period closes
};

// The state of steering.h, beyond the steering vector.
struct Learning {
  // Summed over an integration: the signal, and what is left of each element without it.
  Complex64 symbols, residuals[kMaxElements];
  Complex64 mean_step[kMaxElements];
  float lag;             // the share of the signal's power that the vector misses by lagging
  float strength_steps;  // how many integrations' worth of evidence its length holds
  float surprise;        // the mean error of that length, in deviations
};

// The running means behind the tests of lock.h.
struct LockTests {
  float phase, presence, scatter;
  float steps;  // the integrations in the first two
};

// The state of overlay.h.
struct OverlaySearch {
  float sum;   // of the prompts of this code period
  Bits signs;  // of the last such sums, the latest lowest
  int count;   // how many of them were in phase lock
  int found, is_inverted;
  int later_periods;  // what has to be added to the periods' numbers
};

// The state of side_peaks.h: sums over the probes since the last verdict, and that verdict.
struct SidePeaks {
  float difference, snr, information;
  int probes, is_centred;
};

// One slot of the pool of channels.
struct Channel {
  int prn;                   // the satellite's extended PRN, for the records; 0 marks a free slot
  int signal;                // the index of its Setup
  int runs[kMaxSlices * 2];  // stretches of one sign in each row of its replica
  int run_slack;             // how far a run's number can lie from that of evenly spaced runs
  int role;
  int fixed_weights;
  int locked;         // a Lock
  int interrupted;    // this period overlaps a block with no signal in it
  int records;        // written in this call
  int seeks_overlay;  // whether the place in the pilot's secondary code is still unknown
  int place;          // `period` modulo Setup::pattern_periods
  Int64 first_period, period;
  Bits overlay[kOverlayWords];  // that secondary code; a set bit inverts a code period
  Int64 updates;                // periods that had samples
  Int64 unlocked_periods;

  double start;  // of this code period, in samples from the first sample of the current block
  double samples_per_chip;
  double carrier_cycles;  // Doppler phase at `start`
  double doppler_hz;
  double code_drift_chips;  // per period, beyond what the Doppler explains

  float steering_periods;  // how many periods' worth of evidence `steering` holds
  float cn0_dbhz;
  Complex64 last_prompt;
  Pairs earlier;  // the prompts that the next is paired with, as if it were 1
  Integration integration;
  SymbolEdges edges;
  CarrierLoop carrier;
  Learning learning;
  LockTests tests;
  OverlaySearch search;
  SidePeaks sides;

  Complex64 steering[kMaxElements];  // the satellite's part of each element's prompt
  Complex64 weights[kMaxElements];
  Complex64 sums[kMaxElements * kLags];  // of this period so far, [element][lag]
  // A running mean of each element's code delay against the beam's, in chips, times its power.
  float code_delays[kMaxElements];
  Complex64 data_sums[kMaxElements];  // the data code's prompts
  Complex64 probe_sums[kMaxElements * kProbes];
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

// For each shape, a block's statistics are elements^2 + 1 complex values: the sum of x x^H over its
// chip-long sums x, then the number of those sums and the number of damaged sample values.
WIDELANE_SHARED int statistics_size(int elements) { return elements * elements + 1; }

// The stretch of the current period that lies in a block of `length` samples. Sample n covers
// positions n to n + 1 of the block's running sum, so position = time + 1/2.
struct Piece {
  float origin;     // position of the period's first chip
  float low, high;  // positions of the stretch's ends
  float samples_per_chip;
  float lag;                      // in samples, from the prompt to the early or the late replica
  float cycles, cycles_per_chip;  // carrier phase at the first chip, and its slope
  bool closes;                    // the period ends in this block
};

WIDELANE_SHARED bool has_pilot(const Setup& setup) { return setup.codes > 1; }

// Whether the tracked code has no changes of sign left that the channel does not know.
WIDELANE_SHARED bool follows_pilot(const Setup& setup, const Channel& channel) {
  return has_pilot(setup) && !channel.seeks_overlay;
}

WIDELANE_SHARED Bits overlay_bit(const Channel& channel, int chip) {
  return channel.overlay[chip / 64] >> (chip % 64) & 1;
}

// Whether the pilot's secondary code is known to invert the present period.
WIDELANE_SHARED bool is_inverted(const Setup& setup, const Channel& channel) {
  return follows_pilot(setup, channel) && overlay_bit(channel, channel.place / setup.slices);
}

// The first of the rows of a channel's replica that the present period has.
WIDELANE_SHARED int replica_row(const Setup& setup, const Channel& channel) {
  return setup.slices == 1 ? 0 : channel.place % setup.slices * setup.codes;
}

// The chip-long sums that a block's covariance is made of.
WIDELANE_SHARED int sampled_chips(const Setup& setup, int length) {
  const double chips = length / setup.samples_per_chip;
  return int(chips + 1e-6) / setup.chip_step;  // rounding must not lose the last whole chip
}

// Where one of those starts, in chips. A jammer with plain chips would cancel in every chip of BOC
// that is in step with it, so every other one is half a chip early.
WIDELANE_SHARED float sampled_chip_start(int chip, int step, bool is_boc) {
  return chip * step - (is_boc && chip % 2 ? 0.5f : 0.f);
}

// That in the block in which the period starts at `start`.
WIDELANE_SHARED Piece next_piece(const Setup& setup, const Channel& channel, double start,
                                 int length) {
  const double origin = start + 0.5;
  const double end = origin + setup.code_chips * channel.samples_per_chip;
  Piece piece;
  piece.origin = float(origin);
  piece.low = clampf(piece.origin, 0, length);
  piece.high = clampf(float(end), 0, length);
  piece.samples_per_chip = float(channel.samples_per_chip);
  piece.lag = setup.half_spacing_chips * piece.samples_per_chip;
  // The secondary code is taken off as half a cycle of carrier.
  const float flip = is_inverted(setup, channel) ? 0.5f : 0;
  piece.cycles = float(channel.carrier_cycles - floor(channel.carrier_cycles)) + flip;
  piece.cycles_per_chip = float(channel.doppler_hz * setup.sample_s) * piece.samples_per_chip;
  piece.closes = end <= length;
  return piece;
}

}  // namespace widelane::gnss
