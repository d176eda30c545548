// Correlation by running sums.
//
// A spreading code is constant over runs of equal chips, about 512 in a C/A period, and the Doppler
// carrier hardly turns within one. So a block's running sum is formed once, for all satellites, and
// a correlation takes one difference of it for each run instead of one product for each sample.
#include "widelane/gnss/track.h"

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

// One thread's working memory.
struct Scratch {
  Scratch(const Setup& setup, int length, size_t width, float* memory)
      : columns(hwy::RoundUpTo(2 * setup.elements, width)),
        group_floats(hwy::RoundUpTo((length + 3) * width, 16)),
        row(hwy::RoundUpTo(setup.table_size, 16)) {
    tables = memory + (-reinterpret_cast<uintptr_t>(memory) % 64) / sizeof(float) + 16;
    cosines = tables + columns / width * group_floats;
    sines = cosines + row;
    fractions = sines + row;
    entries = reinterpret_cast<int32_t*>(fractions + kLags * row);
    chips = reinterpret_cast<double*>(fractions + 2 * kLags * row);
  }
  size_t columns, group_floats, row;
  float *tables, *cosines, *sines;
  float* fractions;  // [lag][row]
  int32_t* entries;  // [lag][row]
  double* chips;
};

// Places `runs` runs in the block: where each lag's edges fall, and each run's signed carrier.
// `areas` gets each lag's correlation with a constant, which the block's mean is removed with.
template <int kCount>
HWY_INLINE void lay_replica(const Piece& piece, const float* edges, const float* signs, int runs,
                            int width, const Scratch& s, Complex64* areas) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  using V = hn::Vec<decltype(d)>;
  const V low = hn::Set(d, piece.low), high = hn::Set(d, piece.high);
  const V step = hn::Set(d, piece.samples_per_chip);
  V area_cos[kCount], area_sin[kCount];
  for (int lag = 0; lag < kCount; ++lag) area_cos[lag] = area_sin[lag] = hn::Zero(d);
  for (int k = 0; k <= runs; k += hn::Lanes(d)) {
    const V first = hn::LoadU(d, edges + k), last = hn::LoadU(d, edges + k + 1);
    const V cycles = hn::MulAdd(hn::Add(first, last), hn::Set(d, piece.cycles_per_chip / 2),
                                hn::Set(d, piece.cycles));
    V cosine, sine;
    dsp::HWY_NAMESPACE::phasor(d, cycles, cosine, sine);
    const V sign = hn::LoadU(d, signs + k);
    cosine = hn::Mul(cosine, sign);
    sine = hn::Mul(sine, sign);
    hn::Store(cosine, d, s.cosines + k);
    hn::Store(sine, d, s.sines + k);
    HWY_UNROLL(3)
    for (int lag = 0; lag < kCount; ++lag) {
      const V origin = hn::Set(d, piece.origin + (lag - kCount / 2) * piece.lag);
      const V from = hn::Min(hn::Max(hn::MulAdd(first, step, origin), low), high);
      const V to = hn::Min(hn::Max(hn::MulAdd(last, step, origin), low), high);
      const V whole = hn::Floor(from);
      hn::Store(hn::Sub(from, whole), d, s.fractions + lag * s.row + k);
      hn::Store(hn::ConvertTo(di, hn::Mul(whole, hn::Set(d, float(width)))), di,
                s.entries + lag * s.row + k);
      area_cos[lag] = hn::MulAdd(hn::Sub(to, from), cosine, area_cos[lag]);
      area_sin[lag] = hn::MulAdd(hn::Sub(to, from), sine, area_sin[lag]);
    }
  }
  for (int lag = 0; lag < kCount; ++lag) {
    areas[lag] = {hn::GetLane(hn::SumOfLanes(d, area_cos[lag])),
                  hn::GetLane(hn::SumOfLanes(d, area_sin[lag]))};
  }
}

// Adds one group of elements' correlations with the laid replica to sums[element][lag].
template <int kCount, class D>
HWY_INLINE void correlate_group(D d, const float* table, int length, int runs, const Scratch& s,
                                const Complex64* areas, int elements, Complex64* sums) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  using V = hn::Vec<D>;
  const int32_t* entries = s.entries;
  const float *fractions = s.fractions, *cosines = s.cosines, *sines = s.sines;
  const size_t row = s.row;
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

// Whether the correlator of dense-inl.h applies, which needs the lags a sample apart.
HWY_INLINE bool is_dense(const Setup& setup) {
  const double lag_samples = setup.half_spacing_chips * setup.rate_hz / setup.chip_rate_hz;
  return setup.short_runs && std::abs(lag_samples - 1) < 1e-3;
}

template <int kCount, class D>
void correlate_piece(D d, const TrackJob& job, int index, int code, const Piece& piece,
                     const Scratch& s, Complex64* sums) {
  constexpr int kWidth = hn::MaxLanes(D());
  const Channel& channel = job.channels[index];
  const float* edges = job.edges + (index * job.setup.codes + code) * job.setup.table_size;
  const float* signs = job.signs + (index * job.setup.codes + code) * job.setup.table_size;
  const auto run_at = [&](float position) {
    const float chip = (position - piece.origin) / piece.samples_per_chip;
    return int(std::upper_bound(edges + 1, edges + channel.runs[code], chip) - edges) - 1;
  };
  const int first = run_at(piece.low - piece.lag - 1);
  const int runs = run_at(piece.high + piece.lag + 1) + 1 - first;
  if (is_dense(job.setup)) {
    // Runs average two chips, and the carrier may turn a twentieth of a cycle in a stretch.
    const int each = clamp(0.025 / (std::abs(piece.cycles_per_chip) + 1e-9), 1,
                           Stretches::kRuns / Stretches::kMost);
    for (int run = first; run < first + runs; run += each * Stretches::kMost) {
      const int count = std::min(each * Stretches::kMost, first + runs - run);
      const Stretches laid(piece, edges + run, signs + run, count, each, kWidth);
      const float* table = s.tables;
      for (int e = 0; e < job.setup.elements; e += kWidth / 2, table += s.group_floats) {
        correlate_stretches<kCount>(d, table, laid, signs + run, count, each,
                                    job.setup.elements - e, sums + e * kCount);
      }
    }
    return;
  }
  Complex64 areas[kCount];
  lay_replica<kCount>(piece, edges + first, signs + first, runs, kWidth, s, areas);
  const float* table = s.tables;
  for (int e = 0; e < job.setup.elements; e += kWidth / 2, table += s.group_floats) {
    correlate_group<kCount>(d, table, job.length, runs, s, areas, job.setup.elements - e,
                            sums + e * kCount);
  }
}

template <class D>
void sum_block(D d, const Rows& rows, const TrackJob& job, int block, const Scratch& s,
               Complex128* statistics) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  const int n = job.setup.elements;
  const double samples_per_chip = job.setup.rate_hz / job.setup.chip_rate_hz;
  const size_t chips = sampled_chips(job.setup, job.length);
  const size_t offset = size_t(block) * job.length;
  size_t damaged = 0;
  float* table = s.tables;
  for (size_t column = 0; column < s.columns; column += kWidth, table += s.group_floats) {
    damaged += rows.sc16 ? running_sum<int16_t>(d, rows, column / 2, offset, job.length, table)
                         : running_sum<float>(d, rows, column / 2, offset, job.length, table);
    if (is_dense(job.setup)) remove_mean(d, job.length, table);
    chip_sums(d, table, job.length, float(samples_per_chip), chips, job.setup.chip_step, s.columns,
              s.chips + column);
  }
  outer_products<kWidth>(s.chips, chips, s.columns, n, statistics);
  bool live = false;
  for (int i = 0; i < n; ++i) live |= statistics[i * n + i].re > 0;
  statistics[n * n] = {live ? double(chips) : 0, double(damaged)};
}

// Threads take whole blocks, so that a block's running sums stay in one core's cache, and pass the
// channels on like a baton: turns[0] counts the blocks with statistics, and turns[1 + c] the blocks
// that channel c has been through.
template <class D>
void track_block(D d, const Rows& rows, const TrackJob& job, int block, const Scratch& s,
                 Turn* turns) {
  const Setup& setup = job.setup;
  const int n = setup.elements;
  Complex128* statistics = job.statistics + (kWindowBlocks - 1 + block) * statistics_size(n);
  sum_block(d, rows, job, block, s, statistics);
  turns[0].await(block);
  turns[0].pass(block);
  Complex128 covariance[kMaxElements * kMaxElements], inverse[kMaxElements * kMaxElements];
  solve_window(statistics, n, setup.code_chips, covariance, inverse);
  const bool gap = statistics[n * n].re == 0;

  Closing closing{};
  for (int index = 0; index < setup.channels; ++index) {
    Channel& channel = job.channels[index];
    if (channel.prn == 0) continue;
    turns[1 + index].await(block);
    for (;;) {
      const Piece piece = next_piece(setup, channel, job.length);
      if (piece.high > piece.low) {
        channel.interrupted |= gap;
        correlate_piece<kLags>(d, job, index, 0, piece, s, channel.sums);
        if (has_pilot(setup)) correlate_piece<1>(d, job, index, 1, piece, s, channel.data_sums);
      }
      if (!piece.closes || channel.records == setup.capacity) break;
      const size_t slot = size_t(index) * setup.capacity + channel.records++;
      aim_beam(setup, n, covariance, inverse, channel, closing);
      close_period(setup, n, channel, closing);
      review_period(setup, n, inverse, job.first_sample + Int64(block) * job.length, closing,
                    channel, job.records[slot]);
      std::copy_n(channel.sums, n * kLags, job.sums + slot * n * kLags);
      std::fill_n(channel.sums, n * kLags, Complex64{0, 0});
    }
    channel.start -= job.length;
    turns[1 + index].pass(block);
  }
}

template <class D>
void track_with(D d, const Rows& rows, const TrackJob& job) {
  std::vector<Turn> turns(1 + job.setup.channels);
  parallel_for(job.blocks, job.threads, [&](int block, int thread) {
    float* memory = job.scratch + thread * scratch_floats(job.setup, job.length);
    const Scratch scratch(job.setup, job.length, hn::Lanes(d), memory);
    track_block(d, rows, job, block, scratch, turns.data());
  });
}

void track_blocks(const Rows& rows, const TrackJob& job) {
  if (job.setup.elements <= 2) return track_with(hn::CappedTag<float, 4>(), rows, job);
  track_with(hn::CappedTag<float, 8>(), rows, job);
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(track_blocks);

size_t scratch_floats(const Setup& setup, int length) {
  const size_t columns = hwy::RoundUpTo(2 * setup.elements, 8);
  const size_t chips = size_t(length * setup.chip_rate_hz / setup.rate_hz) + 2;
  return columns * (length + 7 + 2 * chips) + (2 + 2 * kLags) * (setup.table_size + 16) + 32;
}

void track(const Rows& rows, const TrackJob& job) { HWY_DYNAMIC_DISPATCH(track_blocks)(rows, job); }

}  // namespace widelane::gnss
#endif
