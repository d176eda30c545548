// The space-time filter on the CPU. Threads take whole blocks, so they do not change the result.
#include "widelane/gnss/spacetime.h"

#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/spacetime.cc"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gnss/prefix-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
using widelane::HWY_NAMESPACE::load_samples;
using widelane::HWY_NAMESPACE::load_some;

constexpr int kOutputs = 4;  // filtered together, so that each load of samples serves them all
constexpr int kVectors = 3;  // of samples, so that each load of a weight serves them all
constexpr int kTileSamples = 240;  // are filtered at a time: a multiple of those on any target
// A complex product takes three real ones: of a sample's I + Q, its I and its Q.
constexpr int kParts = 3;
constexpr int kSumLanes = 8;
constexpr size_t kProductWidth = 8;  // doubles in a side of the tiles of outer_products()

// The Team of spacetime.h that is one thread.
struct Alone {
  template <class Body>
  void each(int rows, int columns, const Body& body) const {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) body(i, j);
    }
  }
  template <class Term>
  double sum(int count, const Term& term) const {
    double total = 0;
    for (int i = 0; i < count; ++i) total += term(i);
    return total;
  }
};

// One thread's working memory, with the block that it is filtering.
struct Block {
  static constexpr int kLead = 16;  // samples of the block before, which the taps reach back into
  static_assert(kLead >= kMaxTaps);
  static constexpr int kPartPitch = kLead + kTileSamples;

  explicit Block(const FilterJob& job)
      : length(job.length),
        dimensions(job.setup.elements * job.setup.taps),
        stride(hwy::RoundUpTo(2 * dimensions, kProductWidth)),
        pitch(2 * (kLead + segment_count(length) * kSegment + kTileSamples)),
        values(job.setup.elements * pitch),
        power(segment_count(length)),
        sums(job.setup.elements * power.size() * kSumLanes),
        kept(power.size()),
        snapshots(kSnapshots * stride),
        work(filter_work_size(job.setup.elements, dimensions)),
        filter(hwy::RoundUpTo(job.setup.elements, kOutputs) * dimensions),
        weights(kParts * filter.size()),
        parts(hwy::AllocateAligned<float>(kParts * job.setup.elements * kPartPitch)) {}

  // An element's samples as pairs of floats. kLead samples lie before, and a spare tile after.
  float* row(int element) { return values.data() + element * pitch + 2 * kLead; }

  int length, dimensions;
  size_t stride, pitch;
  std::vector<float> values;        // [element][pitch]
  std::vector<float> power;         // [segment]
  std::vector<float> sums;          // [element][segment][kSumLanes], I and Q in turn
  std::vector<unsigned char> kept;  // [segment]
  std::vector<double> snapshots;    // [snapshot][stride]
  std::vector<Complex128> work;     // for solve_filter()
  std::vector<Complex64> filter;    // [output][dimension], with zeros up to a multiple of kOutputs
  std::vector<float> weights;       // the same as [group of outputs][part][dimension][output]
  hwy::AlignedFreeUniquePtr<float[]> parts;  // [part][element][kPartPitch]: a tile, after its lead
  Complex64 offsets[kMaxElements] = {};      // of DC
};

// The last `count` samples before `end`, reaching back into the call before.
void load_before(const Rows& rows, const FilterJob& job, int element, size_t end, int count,
                 float* out) {
  float fresh[2 * Block::kLead];
  const int from_rows = std::min<size_t>(end, count), from_history = count - from_rows;
  load_samples(rows, element, end - from_rows, from_rows, fresh);
  const Complex64* history_end = job.history + (element + 1) * kMaxTaps;
  // `out` may be the history itself.
  std::memmove(out, history_end - from_history, from_history * sizeof(Complex64));
  std::copy_n(fresh, 2 * from_rows, out + 2 * from_history);
}

// The values that load_samples() reads as zero. The zeros that pad a last vector count as good.
size_t count_damaged(const Rows& rows, size_t first, size_t count) {
  const hn::ScalableTag<float> d;
  size_t good = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = 0; i < 2 * count; i += hn::Lanes(d)) {
      const auto v = load_some(d, rows.at<float>(row, first) + i, 2 * count - i);
      good += hn::CountTrue(d, hn::Lt(hn::Abs(v), hn::Set(d, kLargestSample)));
    }
  }
  return rows.size() * hwy::RoundUpTo(2 * count, hn::Lanes(d)) - good;
}

// Loads the samples from `first` on, with those before them, and pads the last segment with zeros.
// It sets each segment's power over all elements, and its sum on each.
void load_block(const Rows& rows, const FilterJob& job, size_t first, Block& block) {
  constexpr int kSegmentsAtOnce = 32;  // are measured while they are in the first cache
  const hn::CappedTag<float, kSumLanes> d;
  const int segments = block.power.size(), n = job.setup.elements;
  for (int e = 0; e < n; ++e) {
    load_before(rows, job, e, first, kMaxTaps, block.row(e) - 2 * kMaxTaps);
    std::fill(block.row(e) + 2 * job.length, block.row(e) + 2 * segments * kSegment, 0.f);
  }
  for (int s = 0; s < segments; ++s) {
    const int at = s * kSegment, count = std::min(kSegmentsAtOnce * kSegment, job.length - at);
    auto power = hn::Zero(d);
    for (int e = 0; e < n; ++e) {
      float* x = block.row(e) + 2 * at;
      if (s % kSegmentsAtOnce == 0) load_samples(rows, e, first + at, count, x);
      auto sum = hn::Zero(d), own_power = sum;
      HWY_UNROLL(8)
      for (size_t i = 0; i < 2 * kSegment; i += hn::Lanes(d)) {
        const auto v = hn::LoadU(d, x + i);
        sum = hn::Add(sum, v);
        own_power = hn::MulAdd(v, v, own_power);
      }
      power = hn::Add(power, own_power);
      hn::StoreU(sum, d, &block.sums[(e * segments + s) * kSumLanes]);
    }
    block.power[s] = hn::GetLane(hn::SumOfLanes(d, power));
  }
}

// The mean of an element's `kept` samples, which is the radio's DC offset.
Complex64 measure_offset(int element, int kept, const Block& block) {
  const hn::CappedTag<float, kSumLanes> d;
  const int segments = block.power.size();
  const auto zero = hn::Zero(d);
  auto total = zero;
  for (int s = 0; s < segments; ++s) {
    const float* sum = &block.sums[(element * segments + s) * kSumLanes];
    if (block.kept[s]) total = hn::Add(total, hn::LoadU(d, sum));
  }
  const auto real = hn::SumOfLanes(d, hn::OddEven(zero, total));
  const auto imaginary = hn::SumOfLanes(d, hn::OddEven(total, zero));
  return Complex64{hn::GetLane(real), hn::GetLane(imaginary)} * (1.f / kept);
}

// Loads a block, chooses its segments and measures their mean. Returns the samples kept.
int prepare(const Rows& rows, const FilterJob& job, int index, Block& block) {
  load_block(rows, job, size_t(index) * job.length, block);
  const int kept = choose_segments(Alone(), job.setup.blanking, block.power.data(), job.length,
                                   block.kept.data());
  if (kept == 0) return 0;
  for (int e = 0; e < job.setup.elements; ++e) block.offsets[e] = measure_offset(e, kept, block);
  return kept;
}

// Sums x x^H over the block's snapshots x, and returns their number.
int sum_snapshots(const FilterSetup& setup, Block& block, Complex128* statistics) {
  const hn::FixedTag<float, 4> d;
  const int step = snapshot_stride(setup, block.length);
  int count = 0;
  for (int first = 0; first < block.length; first += step) {
    if (!snapshot_is_kept(setup, block.kept.data(), first, block.length)) continue;
    double* snapshot = block.snapshots.data() + count++ * block.stride;
    for (int e = 0; e < setup.elements; ++e) {
      const float* x = block.row(e) + 2 * first;
      const Complex64 offset = block.offsets[e];
      // Each tap's sum is the one before it, with a sample more at its end and one less at its
      // start.
      const auto minus_offset = hn::Neg(hn::OddEven(hn::Set(d, offset.im), hn::Set(d, offset.re)));
      auto sum = hn::Zero(d);
      for (int i = 0; i < 2 * setup.chip_samples; i += hn::Lanes(d)) {
        const auto is_inside = hn::FirstN(d, 2 * setup.chip_samples - i);
        sum =
            hn::Add(sum, hn::IfThenElseZero(is_inside, hn::Add(hn::LoadU(d, x + i), minus_offset)));
      }
      sum = hn::Add(sum, hn::Shuffle1032(sum));
      alignas(16) float lanes[4];
      hn::Store(sum, d, lanes);
      Complex128 value{lanes[0], lanes[1]};
      const Complex64* leaving = reinterpret_cast<const Complex64*>(x);
      for (int k = 0; k < setup.taps; ++k, ++leaving, snapshot += 2) {
        snapshot[0] = value.re;
        snapshot[1] = value.im;
        value = value + (widen(leaving[setup.chip_samples]) - widen(*leaving));
      }
    }
  }
  outer_products<kProductWidth>(block.snapshots.data(), count, block.stride, block.dimensions,
                                statistics);
  return count;
}

// The factors of a sample's three parts. The first product less the third is the output's I, and
// the first and the second together are its Q.
void split_weights(Block& block) {
  const int dims = block.dimensions;
  for (size_t i = 0; i < block.filter.size(); ++i) {
    const Complex64 w = block.filter[i];
    const int output = i / dims, group = output / kOutputs;
    float* first =
        &block.weights[(group * kParts * dims + i % dims) * kOutputs + output % kOutputs];
    first[0] = w.re;
    first[dims * kOutputs] = w.im - w.re;
    first[2 * dims * kOutputs] = w.re + w.im;
  }
}

// Fills block.parts with the tile that starts at sample `first`, less the DC offset.
void split_tile(int elements, int first, Block& block) {
  const hn::ScalableTag<float> d;
  const int apart = elements * Block::kPartPitch;
  for (int e = 0; e < elements; ++e) {
    const float* x = block.row(e) + 2 * (first - Block::kLead);
    const auto offset_re = hn::Set(d, block.offsets[e].re),
               offset_im = hn::Set(d, block.offsets[e].im);
    float* out = block.parts.get() + e * Block::kPartPitch;
    for (int i = 0; i < Block::kPartPitch; i += hn::Lanes(d)) {
      const auto low = hn::LoadU(d, x + 2 * i), high = hn::LoadU(d, x + 2 * i + hn::Lanes(d));
      const auto re = hn::Sub(hn::ConcatEven(d, high, low), offset_re);
      const auto im = hn::Sub(hn::ConcatOdd(d, high, low), offset_im);
      hn::Store(hn::Add(re, im), d, out + i);
      hn::Store(re, d, out + apart + i);
      hn::Store(im, d, out + 2 * apart + i);
    }
  }
}

// Filters one part of a tile, [element][kPartPitch], by real weights [dimension][output].
void filter_part(int elements, int taps, const float* part, const float* weights,
                 float (&out)[kOutputs][kTileSamples]) {
  const hn::ScalableTag<float> d;
  constexpr int kLanes = hn::MaxLanes(d);
  for (int at = 0; at < kTileSamples; at += kVectors * kLanes) {
    hn::Vec<decltype(d)> sums[kOutputs * kVectors], x[kVectors];
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::Zero(d);
    const float* w = weights;
    for (int e = 0; e < elements; ++e) {
      const float* oldest = part + e * Block::kPartPitch + Block::kLead + at - (taps - 1);
      for (int k = 0; k < taps; ++k, w += kOutputs) {
        HWY_UNROLL(3)
        for (int v = 0; v < kVectors; ++v) x[v] = hn::LoadU(d, oldest + k + v * kLanes);
        HWY_UNROLL(12)
        for (int i = 0; i < kOutputs * kVectors; ++i) {
          sums[i] = hn::MulAdd(hn::Set(d, w[i / kVectors]), x[i % kVectors], sums[i]);
        }
      }
    }
    HWY_UNROLL(12)
    for (int i = 0; i < kOutputs * kVectors; ++i) {
      hn::Store(sums[i], d, out[i / kVectors] + at + i % kVectors * kLanes);
    }
  }
}

// Writes `count` samples of one output from its three parts.
void join_parts(const float (&parts)[kParts][kOutputs][kTileSamples], int output, int count,
                Complex64* out) {
  const hn::ScalableTag<float> d;
  const float *both = parts[0][output], *to_im = parts[1][output], *from_re = parts[2][output];
  int i = 0;
  for (; i + int(hn::Lanes(d)) <= count; i += hn::Lanes(d)) {
    const auto first = hn::Load(d, both + i);
    hn::StoreInterleaved2(hn::Sub(first, hn::Load(d, from_re + i)),
                          hn::Add(first, hn::Load(d, to_im + i)), d, &out[i].re);
  }
  for (; i < count; ++i) out[i] = {both[i] - from_re[i], both[i] + to_im[i]};
}

// Filters the block into job.out.
void apply(const FilterJob& job, int index, Block& block) {
  const int n = job.setup.elements, part_weights = block.dimensions * kOutputs;
  const auto row = [&](int output) {
    return job.out + output * job.pitch + size_t(index) * job.length;
  };
  split_weights(block);
  for (int first = 0; first < job.length; first += kTileSamples) {
    split_tile(n, first, block);
    const float* weights = block.weights.data();
    for (int group = 0; group < n; group += kOutputs) {
      alignas(64) float filtered[kParts][kOutputs][kTileSamples];
      for (int part = 0; part < kParts; ++part, weights += part_weights) {
        const float* samples = block.parts.get() + part * n * Block::kPartPitch;
        filter_part(n, job.setup.taps, samples, weights, filtered[part]);
      }
      for (int o = 0; o < std::min(kOutputs, n - group); ++o) {
        join_parts(filtered, o, std::min(kTileSamples, job.length - first), row(group + o) + first);
      }
    }
  }
  for (int first = 0; first < job.length; first += kSegment) {
    for (int e = 0; e < n && !block.kept[first / kSegment]; ++e) {
      std::fill_n(row(e) + first, std::min(kSegment, job.length - first), Complex64{0, 0});
    }
  }
}

void filter_all(const Rows& rows, const FilterJob& job) {
  const FilterSetup& setup = job.setup;
  const int threads = std::min(job.threads, job.blocks), n = setup.elements, dims = n * setup.taps;
  std::vector<Block> blocks;
  for (int thread = 0; thread < threads; ++thread) blocks.emplace_back(job);
  Turn turn;
  parallel_for(job.blocks, threads, [&](int index, int thread) {
    Block& block = blocks[thread];
    Complex128* statistics =
        job.statistics + size_t(kWindowBlocks - 1 + index) * filter_statistics_size(dims);
    const int kept = prepare(rows, job, index, block);
    const int snapshots = sum_snapshots(setup, block, statistics);
    const size_t first = size_t(index) * job.length;
    const size_t damaged = rows.sc16 ? 0 : count_damaged(rows, first, job.length);
    write_counts(statistics, dims, snapshots, double(damaged), job.length, kept);
    // The filter needs the statistics of the blocks before this one too.
    turn.await(index);
    turn.pass(index);
    solve_filter(Alone(), setup, statistics, block.work.data(), block.filter.data());
    apply(job, index, block);
  });
  for (int e = 0; e < n; ++e) {
    load_before(rows, job, e, rows.samples, kMaxTaps, &job.history[e * kMaxTaps].re);
  }
}

}  // namespace widelane::gnss::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace widelane::gnss {

HWY_EXPORT(filter_all);

void filter_blocks(const Rows& rows, const FilterJob& job) {
  HWY_DYNAMIC_DISPATCH(filter_all)(rows, job);
}

}  // namespace widelane::gnss
#endif
