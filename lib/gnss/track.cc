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

#include "gnss/dense-inl.h"
#include "gnss/single-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {

// A table has an entry for each sample, and these: its first, the spare one, and room for early and
// late after its end and before the next table.
constexpr int kSpareEntries = 2 + 2 * kMostLagSamples;
constexpr int kFloatsBeforeTables = 96;  // whole cache lines, for so many of the widest entries

constexpr int kTrackedCode = 0, kDataCode = 1;  // as in Setup

// One thread's working memory, cut from the floats that scratch_floats() asks for.
struct Scratch {
  static constexpr size_t kLineFloats = kCacheLineBytes / sizeof(float);

  // `width` is the floats in an entry of a table: I and Q of each element of a group.
  Scratch(const Setup& setup, int length, size_t width, float* memory)
      : columns(hwy::RoundUpTo(2 * setup.elements, width)),
        table_floats(hwy::RoundUpTo((length + kSpareEntries) * width, kLineFloats)) {
    const size_t to_aligned = -reinterpret_cast<uintptr_t>(memory) % kCacheLineBytes;
    tables = memory + to_aligned / sizeof(float) + kFloatsBeforeTables;
    chips = reinterpret_cast<double*>(tables + columns / width * table_floats);
  }

  size_t columns;  // I and Q of all elements, padded to whole groups
  size_t table_floats;
  float* tables;  // [group][table_floats]: the block's running sums
  double* chips;  // [chip][columns]: the sums behind the covariance
};

template <class D>
constexpr bool kIsSingle = hn::MaxLanes(D()) == 2;  // whether a group is one element

// The samples from prompt to early, if the correlator of dense-inl.h applies, and else 0.
HWY_INLINE int dense_lag(const Setup& setup) {
  const double lag_samples = setup.half_spacing_chips * setup.samples_per_chip;
  const int whole = int(lag_samples + 0.5);
  const bool applies = whole <= kMostLagSamples && std::abs(lag_samples - whole) < 1e-3;
  return setup.short_runs && setup.elements > 1 && applies ? whole : 0;
}

// The runs of one code that a piece of a period needs.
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

// How many runs dense-inl.h may hold the carrier over.
HWY_INLINE int runs_in_stretch(const Setup& setup, const Piece& piece) {
  constexpr float kLargestTurnCycles = 0.05;  // which loses 0.04 dB
  const float mean_run_chips = setup.is_boc ? 2.f / 3 : 2;
  const float cycles_per_chip = std::abs(piece.cycles_per_chip) + 1e-9f;  // never zero
  return clampf(kLargestTurnCycles / mean_run_chips / cycles_per_chip, 1,
                kMostRuns / Stretches::kMost);
}

template <int kCount, class D>
HWY_INLINE void correlate_dense(D d, const Setup& setup, const Piece& piece, const Runs& runs,
                                const Scratch& scratch, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  const int lag = dense_lag(setup), runs_each = runs_in_stretch(setup, piece);
  const Stretches laid(piece, runs.edges, runs.signs, runs.count, runs_each, kWidth);
  const float* table = scratch.tables;
  for (int e = 0; e < setup.elements; e += kWidth / 2, table += scratch.table_floats) {
    if (kCount == 1 || lag == 1) {
      correlate_stretches<kCount, true>(d, table, laid, runs.signs, runs.count, runs_each, lag,
                                        setup.elements - e, sums + e * kCount);
    } else {
      correlate_stretches<kCount, false>(d, table, laid, runs.signs, runs.count, runs_each, lag,
                                         setup.elements - e, sums + e * kCount);
    }
  }
}

// Adds the correlations of some runs to sums[element][lag].
template <int kCount, class D>
HWY_NOINLINE void correlate(D d, const Setup& setup, int length, const Piece& piece,
                            const Runs& runs, const Scratch& scratch, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  if (runs.count == 0) return;
  if constexpr (kIsSingle<D>) {
    correlate_single<kCount>(scratch.tables, length, piece, runs, sums);
  } else {
    if constexpr (kCount != kProbes) {
      if (dense_lag(setup)) return correlate_dense<kCount>(d, setup, piece, runs, scratch, sums);
    }
    const PlacedRuns<kCount> placed(piece, runs, kWidth);
    const float* table = scratch.tables;
    for (int e = 0; e < setup.elements; e += kWidth / 2, table += scratch.table_floats) {
      correlate_runs(d, table, length, placed, setup.elements - e, sums + e * kCount);
    }
  }
}

// Adds a piece's correlations to the channel's sums. Its codes take turns, a part at a time, so
// that they find the same part of the tables in the cache.
template <class D>
void correlate_piece(D d, const TrackJob& job, int slot, const Piece& piece,
                     const Scratch& scratch) {
  Channel& channel = job.channels[slot];
  const Setup& setup = job.setups[channel.signal];
  const Piece probes = probe_piece(piece);
  const Runs tracked = runs_in_piece(job, slot, kTrackedCode, piece);
  const Runs data = has_pilot(setup) ? runs_in_piece(job, slot, kDataCode, piece) : Runs{};
  const Runs probed =
      is_probing(setup, channel) ? runs_in_piece(job, slot, kTrackedCode, probes) : Runs{};
  const int most = dense_lag(setup) ? Stretches::kMost * runs_in_stretch(setup, piece) : kMostRuns;
  for (int run = 0; run < std::max({tracked.count, data.count, probed.count}); run += most) {
    correlate<kLags>(d, setup, job.length, piece, tracked.part(run, most), scratch, channel.sums);
    correlate<1>(d, setup, job.length, piece, data.part(run, most), scratch, channel.data_sums);
    correlate<kProbes>(d, setup, job.length, probes, probed.part(run, most), scratch,
                       channel.probe_sums);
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

// As running_sum(), for any samples.
template <class D>
size_t fill_table(D d, const Rows& rows, size_t first_row, size_t offset, int length,
                  float* table) {
  if constexpr (kIsSingle<D>) {
    return single_running_sum(rows, offset, length, table);
  } else {
    return rows.sc16 ? running_sum<int16_t>(d, rows, first_row, offset, length, table)
                     : running_sum<float>(d, rows, first_row, offset, length, table);
  }
}

// Forms a block's running sums in `scratch`, and its statistics.
template <class D>
void sum_block(D d, const Rows& rows, const TrackJob& job, int block, const Scratch& scratch,
               Complex128* statistics) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  const Setup& setup = job.setups[0];
  const int n = setup.elements;
  const size_t chips = sampled_chips(setup, job.length);
  const size_t offset = size_t(block) * job.length;

  size_t damaged = 0;
  std::fill_n(statistics, setup.shapes * statistics_size(n), Complex128{0, 0});
  for (int shape = 0; shape < setup.live_shapes; ++shape, statistics += statistics_size(n)) {
    float* table = scratch.tables;
    for (size_t column = 0; column < scratch.columns;
         column += kWidth, table += scratch.table_floats) {
      if (shape == 0) {
        damaged += fill_table(d, rows, column / 2, offset, job.length, table);
        if (has_dense_signal(job)) remove_mean(d, job.length, table);
      }
      chip_sums(d, table, job.length, float(setup.samples_per_chip), chips, setup.chip_step,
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
  Complex128 covariance[kMaxElements * kMaxElements], exact_inverse[kMaxElements * kMaxElements];
  Complex64 inverse[kMaxElements * kMaxElements];

  void round_inverse(int n) {
    std::transform(exact_inverse, exact_inverse + n * n, inverse, narrow);
  }
};

// Takes one channel through a block, closing each period that ends in it.
template <class D>
HWY_INLINE void track_channel(D d, const TrackJob& job, int slot, const BlockState& block,
                              const Scratch& scratch, Closing& closing) {
  Channel& channel = job.channels[slot];
  const Setup& setup = job.setups[channel.signal];
  const int n = setup.elements;
  for (;;) {
    const Piece piece = next_piece(setup, channel, channel.start, job.length);
    if (piece.high > piece.low) {
      channel.interrupted |= block.is_gap;
      correlate_piece(d, job, slot, piece, scratch);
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
    solve_window(setup, statistics, n, block.covariance, block.exact_inverse);
    block.round_inverse(n);
    std::optional<BlockState> nulled;
    if (setup.null_count) {
      nulled = block;
      add_nulls(setup, n, nulled->covariance, nulled->exact_inverse);
      nulled->round_inverse(n);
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
  const auto take_block = [&](int block, int thread) {
    float* memory = job.scratch + thread * scratch_floats(job.setups[0], job.length);
    const Scratch scratch(job.setups[0], job.length, hn::Lanes(d), memory);
    track_block(d, rows, job, block, scratch, turns);
  };
  parallel_for(job.blocks, job.threads, take_block, job.meanwhile);
}

// A group is one or two elements where there are no more, and otherwise up to four.
void track_blocks(const Rows& rows, const TrackJob& job) {
  if (job.setups[0].elements == 1) return track_with(hn::CappedTag<float, 2>(), rows, job);
  if (job.setups[0].elements == 2) return track_with(hn::CappedTag<float, 4>(), rows, job);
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
  const size_t before_tables = 16 + HWY_STATIC_DISPATCH(kFloatsBeforeTables);
  return before_tables + tables + chip_sums;
}

void track(const Rows& rows, const TrackJob& job) { HWY_DYNAMIC_DISPATCH(track_blocks)(rows, job); }

}  // namespace widelane::gnss
#endif
