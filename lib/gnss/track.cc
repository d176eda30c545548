// Correlation by running sums.
//
// A spreading code is constant over runs of equal chips, about 512 in a C/A period, and the Doppler
// carrier hardly turns within one. So a block's running sum is formed once, for all satellites, and
// a correlation takes one difference of it for each run instead of one product for each sample.
#include "widelane/gnss/track.h"

#include <optional>

#include "parallel.h"
#include "widelane/gnss/period.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/track.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/phasor-inl.h"
#include "gnss/dense-inl.h"
#include "gnss/prefix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {

// A table has an entry for each sample, and these: its first, the spare one, and room for early and
// late after its end and before the next table.
constexpr int kSpareEntries = 2 + 2 * kMostLagSamples;
constexpr int kFloatsBeforeTables = 96;  // whole cache lines, for so many of the widest entries

// That of any signal in the band, as all have one chip rate.
HWY_INLINE int longest_row(const Setup& setup) {
  return (setup.is_boc || setup.shapes > 1 ? 2 : 1) * setup.code_chips + kTablePadding;
}

constexpr int kTrackedCode = 0, kDataCode = 1;  // as in Setup

// One thread's working memory, cut from the floats that scratch_floats() asks for.
struct Scratch {
  static constexpr size_t kLineFloats = kCacheLineBytes / sizeof(float);

  // `width` is the floats in an entry of a table: I and Q of each element of a group.
  Scratch(const Setup& setup, int length, size_t width, float* memory)
      : columns(hwy::RoundUpTo(2 * setup.elements, width)),
        table_floats(hwy::RoundUpTo((length + kSpareEntries) * width, kLineFloats)),
        row(hwy::RoundUpTo(longest_row(setup), kLineFloats)) {
    const size_t to_aligned = -reinterpret_cast<uintptr_t>(memory) % kCacheLineBytes;
    tables = memory + to_aligned / sizeof(float) + kFloatsBeforeTables;
    cosines = tables + columns / width * table_floats;
    sines = cosines + row;
    fractions = sines + row;
    entries = reinterpret_cast<int32_t*>(fractions + kLags * row);
    chips = reinterpret_cast<double*>(fractions + 2 * kLags * row);
  }

  size_t columns;  // I and Q of all elements, padded to whole groups
  size_t table_floats, row;
  float* tables;           // [group][table_floats]: the block's running sums
  float *cosines, *sines;  // [row]: each run's carrier, times its sign
  int32_t* entries;        // [lag][row]: the entry of a table after which each run starts
  float* fractions;        // [lag][row]: how far after it, in samples
  double* chips;           // [chip][columns]: the sums behind the covariance
};

// Places `runs` runs in the block, for kCount lags: where each lag's edges fall, and the carrier at
// each run's middle. `areas` gets each lag's correlation with a constant of one, so that the
// block's mean can be taken out afterwards.
template <int kCount>
HWY_INLINE void lay_replica(const Piece& piece, const float* edges, const float* signs, int runs,
                            int width, const Scratch& scratch, Complex64* areas) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  using V = hn::Vec<decltype(d)>;
  const V low = hn::Set(d, piece.low), high = hn::Set(d, piece.high);
  const V samples_per_chip = hn::Set(d, piece.samples_per_chip);
  V area_cos[kCount], area_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) area_cos[lag] = area_sin[lag] = hn::Zero(d);
  for (int k = 0; k <= runs; k += hn::Lanes(d)) {
    const V from_chip = hn::LoadU(d, edges + k), to_chip = hn::LoadU(d, edges + k + 1);
    const V cycles = hn::MulAdd(hn::Add(from_chip, to_chip), hn::Set(d, piece.cycles_per_chip / 2),
                                hn::Set(d, piece.cycles));
    V cosine, sine;
    dsp::HWY_NAMESPACE::phasor(d, cycles, cosine, sine);
    const V sign = hn::LoadU(d, signs + k);
    cosine = hn::Mul(cosine, sign);
    sine = hn::Mul(sine, sign);
    hn::Store(cosine, d, scratch.cosines + k);
    hn::Store(sine, d, scratch.sines + k);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const V origin = hn::Set(d, piece.origin + (lag - kCount / 2) * piece.lag);
      const V from = hn::Min(hn::Max(hn::MulAdd(from_chip, samples_per_chip, origin), low), high);
      const V to = hn::Min(hn::Max(hn::MulAdd(to_chip, samples_per_chip, origin), low), high);
      const V whole = hn::Floor(from);
      hn::Store(hn::Sub(from, whole), d, scratch.fractions + lag * scratch.row + k);
      hn::Store(hn::ConvertTo(di, hn::Mul(whole, hn::Set(d, float(width)))), di,
                scratch.entries + lag * scratch.row + k);
      area_cos[lag] = hn::MulAdd(hn::Sub(to, from), cosine, area_cos[lag]);
      area_sin[lag] = hn::MulAdd(hn::Sub(to, from), sine, area_sin[lag]);
    }
  }
  for (int lag = 0; lag < kCount; ++lag) {
    areas[lag] = {hn::GetLane(hn::SumOfLanes(d, area_cos[lag])),
                  hn::GetLane(hn::SumOfLanes(d, area_sin[lag]))};
  }
}

// Adds one group of elements' correlations with the laid replica to sums[element][lag]. A run's
// samples sum to the difference of the running sum at its two ends.
template <int kCount, class D>
HWY_INLINE void correlate_group(D d, const float* table, int length, int runs,
                                const Scratch& scratch, const Complex64* areas, int elements,
                                Complex64* sums) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  using V = hn::Vec<D>;
  const int32_t* entries = scratch.entries;
  const float *fractions = scratch.fractions, *cosines = scratch.cosines, *sines = scratch.sines;
  const size_t row = scratch.row;
  const V minus_mean = hn::Mul(hn::Load(d, table + length * kWidth), hn::Set(d, -1.f / length));
  V last[kCount], with_cos[kCount], with_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) {
    last[lag] = interpolate(d, table, entries[lag * row], fractions[lag * row]);
    with_cos[lag] = hn::Mul(minus_mean, hn::Set(d, areas[lag].re));
    with_sin[lag] = hn::Mul(minus_mean, hn::Set(d, areas[lag].im));
  }
  for (int k = 0; k < runs; ++k) {
    const V cosine = hn::Set(d, cosines[k]), sine = hn::Set(d, sines[k]);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const size_t edge = lag * row + k + 1;
      const V next = interpolate(d, table, entries[edge], fractions[edge]);
      const V run = hn::Sub(next, last[lag]);
      with_cos[lag] = hn::MulAdd(run, cosine, with_cos[lag]);
      with_sin[lag] = hn::MulAdd(run, sine, with_sin[lag]);
      last[lag] = next;
    }
  }
  for (int lag = 0; lag < kCount; ++lag) {
    add_sums<kCount>(d, with_cos[lag], with_sin[lag], elements, sums + lag);
  }
}

// The samples from prompt to early, if the correlator of dense-inl.h applies, and else 0.
HWY_INLINE int dense_lag(const Setup& setup) {
  const double lag_samples = setup.half_spacing_chips * setup.rate_hz / setup.chip_rate_hz;
  const int whole = int(lag_samples + 0.5);
  const bool applies = whole <= kMostLagSamples && std::abs(lag_samples - whole) < 1e-3;
  return setup.short_runs && applies ? whole : 0;
}

// The runs of one code that a piece of a period needs.
struct Runs {
  const float *edges, *signs;
  int count;
};

HWY_INLINE Runs runs_in_piece(const TrackJob& job, int slot, int code, const Piece& piece) {
  const Channel& channel = job.channels[slot];
  const Setup& setup = job.setups[channel.signal];
  const int own_row = replica_row(setup, channel) + code;
  const size_t row = size_t(slot) * setup.slot_floats + own_row * setup.table_size;
  const float* edges = job.edges + row;
  const float* edges_end = edges + channel.runs[own_row];
  const auto run_at = [&](float position) {
    const float chip = (position - piece.origin) / piece.samples_per_chip;
    return int(std::upper_bound(edges + 1, edges_end, chip) - edges) - 1;
  };
  // Early and late reach beyond the piece's ends, and a sample more allows for rounding.
  const int first = run_at(piece.low - piece.lag - 1);
  const int last = run_at(piece.high + piece.lag + 1);
  return {edges + first, job.signs + row + first, last + 1 - first};
}

template <int kCount, class D>
HWY_INLINE void correlate_dense(D d, const Setup& setup, const Piece& piece, const Runs& runs,
                                const Scratch& scratch, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  // The carrier is held over a stretch. Turning this far, it loses 0.04 dB.
  constexpr double kLargestTurnCycles = 0.05;
  const double mean_run_chips = setup.is_boc ? 2.0 / 3 : 2;
  const double cycles_per_chip = std::abs(piece.cycles_per_chip) + 1e-9;  // never zero
  const int runs_each = clamp(kLargestTurnCycles / mean_run_chips / cycles_per_chip, 1,
                              Stretches::kMostRuns / Stretches::kMost);
  const int lag = dense_lag(setup), runs_at_once = runs_each * Stretches::kMost;
  for (int run = 0; run < runs.count; run += runs_at_once) {
    const int count = std::min(runs_at_once, runs.count - run);
    const Stretches laid(piece, runs.edges + run, runs.signs + run, count, runs_each, kWidth);
    const float* table = scratch.tables;
    for (int e = 0; e < setup.elements; e += kWidth / 2, table += scratch.table_floats) {
      if (kCount == 1 || lag == 1) {
        correlate_stretches<kCount, true>(d, table, laid, runs.signs + run, count, runs_each, lag,
                                          setup.elements - e, sums + e * kCount);
      } else {
        correlate_stretches<kCount, false>(d, table, laid, runs.signs + run, count, runs_each, lag,
                                           setup.elements - e, sums + e * kCount);
      }
    }
  }
}

// Adds a piece's correlations with one of a channel's codes to sums[element][lag].
template <int kCount, class D>
void correlate_piece(D d, const TrackJob& job, int slot, int code, const Piece& piece,
                     const Scratch& scratch, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  const Runs runs = runs_in_piece(job, slot, code, piece);
  const Setup& setup = job.setups[job.channels[slot].signal];
  if constexpr (kCount != kProbes) {
    if (dense_lag(setup)) return correlate_dense<kCount>(d, setup, piece, runs, scratch, sums);
  }
  Complex64 areas[kCount];
  lay_replica<kCount>(piece, runs.edges, runs.signs, runs.count, kWidth, scratch, areas);
  const float* table = scratch.tables;
  for (int e = 0; e < setup.elements; e += kWidth / 2, table += scratch.table_floats) {
    correlate_group<kCount>(d, table, job.length, runs.count, scratch, areas, setup.elements - e,
                            sums + e * kCount);
  }
}

// Whether a signal that has channels needs the tables without the block's mean.
HWY_INLINE bool has_dense_signal(const TrackJob& job) {
  for (int signal = 0; signal < job.signals; ++signal) {
    const Setup& setup = job.setups[signal];
    if (setup.shape < setup.live_shapes && dense_lag(setup)) return true;
  }
  return false;
}

// Forms a block's running sums in `scratch`, and its statistics.
template <class D>
void sum_block(D d, const Rows& rows, const TrackJob& job, int block, const Scratch& scratch,
               Complex128* statistics) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  const Setup& setup = job.setups[0];
  const int n = setup.elements;
  const double samples_per_chip = setup.rate_hz / setup.chip_rate_hz;
  const size_t chips = sampled_chips(setup, job.length);
  const size_t offset = size_t(block) * job.length;

  size_t damaged = 0;
  std::fill_n(statistics, setup.shapes * statistics_size(n), Complex128{0, 0});
  for (int shape = 0; shape < setup.live_shapes; ++shape, statistics += statistics_size(n)) {
    float* table = scratch.tables;
    for (size_t column = 0; column < scratch.columns;
         column += kWidth, table += scratch.table_floats) {
      if (shape == 0) {
        damaged += rows.sc16 ? running_sum<int16_t>(d, rows, column / 2, offset, job.length, table)
                             : running_sum<float>(d, rows, column / 2, offset, job.length, table);
        if (has_dense_signal(job)) remove_mean(d, job.length, table);
      }
      chip_sums(d, table, job.length, float(samples_per_chip), chips, setup.chip_step,
                setup.is_boc || shape > 0, scratch.columns, scratch.chips + column);
    }
    outer_products<kWidth>(scratch.chips, chips, scratch.columns, n, statistics);

    bool has_signal = false;
    for (int i = 0; i < n; ++i) has_signal |= statistics[i * n + i].re > 0;
    statistics[n * n] = {has_signal ? double(chips) : 0, double(damaged)};
  }
}

// Threads take whole blocks, so that a block's running sums stay in one core's cache. What must be
// done in the blocks' order is passed from thread to thread like a baton.
struct Turns {
  Turn statistics;
  std::vector<Turn> channels;
};

// What the channels of one shape share in one block.
struct BlockState {
  Int64 first_sample;
  bool is_gap;  // all its samples are zero
  Complex128 covariance[kMaxElements * kMaxElements], inverse[kMaxElements * kMaxElements];
};

// Takes one channel through a block, closing each period that ends in it.
template <class D>
HWY_INLINE void track_channel(D d, const TrackJob& job, int slot, const BlockState& block,
                              const Scratch& scratch, Closing& closing) {
  Channel& channel = job.channels[slot];
  const Setup& setup = job.setups[channel.signal];
  const int n = setup.elements;
  for (;;) {
    const Piece piece = next_piece(setup, channel, job.length);
    if (piece.high > piece.low) {
      channel.interrupted |= block.is_gap;
      correlate_piece<kLags>(d, job, slot, kTrackedCode, piece, scratch, channel.sums);
      if (has_pilot(setup)) {
        correlate_piece<1>(d, job, slot, kDataCode, piece, scratch, channel.data_sums);
      }
      if (is_probing(setup, channel)) {
        correlate_piece<kProbes>(d, job, slot, kTrackedCode, probe_piece(piece), scratch,
                                 channel.probe_sums);
      }
    }
    if (!piece.closes || channel.records == setup.capacity) break;
    const size_t record = size_t(slot) * setup.capacity + channel.records++;
    aim_beam(setup, n, block.covariance, block.inverse, channel, closing);
    close_period(setup, n, channel, closing);
    review_period(setup, n, block.inverse, block.first_sample, closing, channel,
                  job.records[record]);
    std::copy_n(channel.sums, n * kLags, job.sums + record * n * kLags);
    std::fill_n(channel.sums, n * kLags, Complex64{0, 0});
  }
  channel.start -= job.length;
}

template <class D>
void track_block(D d, const Rows& rows, const TrackJob& job, int index, const Scratch& scratch,
                 Turns& turns) {
  const Setup& setup = job.setups[0];
  const int n = setup.elements;
  Complex128* statistics =
      job.statistics + (kWindowBlocks - 1 + index) * setup.shapes * statistics_size(n);
  sum_block(d, rows, job, index, scratch, statistics);
  // The covariance needs the statistics of the blocks before this one too.
  turns.statistics.await(index);
  turns.statistics.pass(index);
  for (int shape = 0; shape < setup.live_shapes; ++shape, statistics += statistics_size(n)) {
    BlockState block;
    block.first_sample = job.first_sample + Int64(index) * job.length;
    block.is_gap = statistics[n * n].re == 0;
    solve_window(setup, statistics, n, block.covariance, block.inverse);
    std::optional<BlockState> nulled;
    if (setup.null_count) {
      nulled = block;
      add_nulls(setup, n, nulled->covariance, nulled->inverse);
    }

    Closing closing{};
    for (int slot = 0; slot < setup.channels; ++slot) {
      const bool is_free = job.channels[slot].prn == 0;
      if (is_free || job.setups[job.channels[slot].signal].shape != shape) continue;
      turns.channels[slot].await(index);
      const bool is_nulled = keeps_to_nulls(setup, job.channels[slot]);
      track_channel(d, job, slot, is_nulled ? *nulled : block, scratch, closing);
      turns.channels[slot].pass(index);
    }
  }
}

template <class D>
void track_with(D d, const Rows& rows, const TrackJob& job) {
  Turns turns{{}, std::vector<Turn>(job.setups[0].channels)};
  parallel_for(job.blocks, job.threads, [&](int block, int thread) {
    float* memory = job.scratch + thread * scratch_floats(job.setups[0], job.length);
    const Scratch scratch(job.setups[0], job.length, hn::Lanes(d), memory);
    track_block(d, rows, job, block, scratch, turns);
  });
}

// A group is two elements where there are no more, and otherwise up to four.
void track_blocks(const Rows& rows, const TrackJob& job) {
  if (job.setups[0].elements <= 2) return track_with(hn::CappedTag<float, 4>(), rows, job);
  track_with(hn::CappedTag<float, 8>(), rows, job);
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(track_blocks);

// Enough for the arrays of Scratch on any target, each rounded up to cache lines of 16 floats.
size_t scratch_floats(const Setup& setup, int length) {
  const size_t columns = hwy::RoundUpTo(2 * setup.elements, 8);
  const size_t chips = size_t(length * setup.chip_rate_hz / setup.rate_hz) + 2;
  const size_t tables = columns * (length + HWY_STATIC_DISPATCH(kSpareEntries) +
                                   4);           // a line is at most four entries
  const size_t chip_sums = 2 * columns * chips;  // doubles
  const size_t replica = (2 + 2 * kLags) * (2 * setup.code_chips + kTablePadding + 16);
  const size_t before_tables = 16 + HWY_STATIC_DISPATCH(kFloatsBeforeTables);
  return before_tables + tables + replica + chip_sums;
}

void track(const Rows& rows, const TrackJob& job) { HWY_DYNAMIC_DISPATCH(track_blocks)(rows, job); }

}  // namespace widelane::gnss
#endif
