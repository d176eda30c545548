// The space-time filter on the CPU. Threads take whole blocks, so they do not change the result.
#include "widelane/gnss/spacetime.h"

#include <vector>

#include "parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gnss/spacetime.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gnss/prefix-inl.h"
#include "kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace widelane::gnss::HWY_NAMESPACE {
using widelane::HWY_NAMESPACE::load_samples;
using widelane::HWY_NAMESPACE::load_some;
using widelane::HWY_NAMESPACE::store_some;

constexpr int kOutputs = 4;  // filtered together, so that each load of samples serves them all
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

  explicit Block(const FilterJob& job)
      : length(job.length),
        dimensions(job.setup.elements * job.setup.taps),
        stride(hwy::RoundUpTo(2 * dimensions, kProductWidth)),
        pitch(2 * (kLead + (segment_count(length) + 1) * kSegment)),
        values(job.setup.elements * pitch),
        power(segment_count(length)),
        kept(power.size()),
        snapshots(kSnapshots * stride),
        work(filter_work_size(job.setup.elements, dimensions)),
        filter(hwy::RoundUpTo(job.setup.elements, kOutputs) * dimensions) {}

  // An element's samples as pairs of floats. kLead samples lie before, and a spare segment after.
  float* row(int element) { return values.data() + element * pitch + 2 * kLead; }

  int length, dimensions;
  size_t stride, pitch;
  std::vector<float> values;        // [element][pitch]
  std::vector<float> power;         // [segment]
  std::vector<unsigned char> kept;  // [segment]
  std::vector<double> snapshots;    // [snapshot][stride]
  std::vector<Complex128> work;     // for solve_filter()
  std::vector<Complex64> filter;    // [output][dimension], with zeros up to a multiple of kOutputs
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
void load_block(const Rows& rows, const FilterJob& job, size_t first, Block& block) {
  const size_t padded = 2 * block.power.size() * kSegment;
  for (int e = 0; e < job.setup.elements; ++e) {
    load_before(rows, job, e, first, kMaxTaps, block.row(e) - 2 * kMaxTaps);
    load_samples(rows, e, first, job.length, block.row(e));
    std::fill(block.row(e) + 2 * job.length, block.row(e) + padded, 0.f);
  }
}

// Sets each segment's power, summed over its samples and over the elements.
void measure_segments(int elements, Block& block) {
  const hn::ScalableTag<float> d;
  const int segments = block.power.size();
  for (int s = 0; s < segments; ++s) {
    auto sum = hn::Zero(d);
    for (int e = 0; e < elements; ++e) {
      for (size_t i = 0; i < 2 * kSegment; i += hn::Lanes(d)) {
        const auto v = hn::LoadU(d, block.row(e) + 2 * s * kSegment + i);
        sum = hn::MulAdd(v, v, sum);
      }
    }
    block.power[s] = hn::GetLane(hn::SumOfLanes(d, sum));
  }
}

// Takes the mean of an element's `kept` samples, which is the radio's DC offset, out of all.
void remove_offset(int element, int kept, Block& block) {
  const hn::ScalableTag<float> d;
  const int segments = block.power.size();
  const auto zero = hn::Zero(d);
  float* row = block.row(element);
  auto total = zero;
  for (int s = 0; s < segments; ++s) {
    auto sum = zero;
    for (size_t i = 0; i < 2 * kSegment; i += hn::Lanes(d)) {
      sum = hn::Add(sum, hn::LoadU(d, row + 2 * s * kSegment + i));
    }
    if (block.kept[s]) total = hn::Add(total, sum);
  }
  const auto real = hn::SumOfLanes(d, hn::OddEven(zero, total));
  const auto imaginary = hn::SumOfLanes(d, hn::OddEven(total, zero));
  const auto mean = hn::Mul(hn::OddEven(imaginary, real), hn::Set(d, 1.f / kept));
  const float* end = row + 2 * segments * kSegment;
  for (float* at = row - 2 * Block::kLead; at < end; at += hn::Lanes(d)) {
    hn::StoreU(hn::Sub(hn::LoadU(d, at), mean), d, at);
  }
}

// Loads a block, chooses its segments and removes their mean. Returns the samples kept.
int prepare(const Rows& rows, const FilterJob& job, int index, Block& block) {
  load_block(rows, job, size_t(index) * job.length, block);
  measure_segments(job.setup.elements, block);
  const int kept = choose_segments(Alone(), job.setup.blanking, block.power.data(), job.length,
                                   block.kept.data());
  if (kept == 0) return 0;
  for (int e = 0; e < job.setup.elements; ++e) remove_offset(e, kept, block);
  return kept;
}

// Sums x x^H over the block's snapshots x, and returns their number. A vector holds several taps.
int sum_snapshots(const FilterSetup& setup, Block& block, Complex128* statistics) {
  constexpr int kWidth = 8;
  const hn::CappedTag<float, kWidth> d;
  const int step = snapshot_stride(setup, block.length);
  int count = 0;
  for (int first = 0; first < block.length; first += step) {
    if (!snapshot_is_kept(setup, block.kept.data(), first, block.length)) continue;
    double* snapshot = block.snapshots.data() + count++ * block.stride;
    for (int e = 0; e < setup.elements; ++e) {
      const float* x = block.row(e) + 2 * first;
      float sums[2 * kMaxTaps + kWidth];
      for (int k = 0; k < 2 * setup.taps; k += hn::Lanes(d)) {
        auto sum = hn::Zero(d);
        for (int i = 0; i < setup.chip_samples; ++i)
          sum = hn::Add(sum, hn::LoadU(d, x + k + 2 * i));
        hn::StoreU(sum, d, sums + k);
      }
      std::copy_n(sums, 2 * setup.taps, snapshot + 2 * e * setup.taps);
    }
  }
  outer_products<kProductWidth>(block.snapshots.data(), count, block.stride, block.dimensions,
                                statistics);
  return count;
}

// Filters the block into job.out. The real and the imaginary parts of the weights are summed apart,
// and joined by one shuffle at the end.
void apply(const FilterJob& job, int index, Block& block) {
  const hn::ScalableTag<float> d;
  using V = hn::Vec<decltype(d)>;
  const int n = job.setup.elements, taps = job.setup.taps, dims = block.dimensions;
  // Swapping a value's parts and then taking these signs multiplies it by j.
  const V signs = hn::OddEven(hn::Set(d, 1.f), hn::Set(d, -1.f));
  for (int group = 0; group < n; group += kOutputs) {
    for (int at = 0; at < 2 * job.length; at += hn::Lanes(d)) {
      V real[kOutputs], imaginary[kOutputs];
      for (int o = 0; o < kOutputs; ++o) real[o] = imaginary[o] = hn::Zero(d);
      const Complex64* w = block.filter.data() + group * dims;
      const bool is_kept = block.kept[at / (2 * kSegment)];  // a blanked segment stays zero
      for (int e = 0; e < n && is_kept; ++e) {
        const float* x = block.row(e) + at - 2 * (taps - 1);
        for (int k = 0; k < taps; ++k, ++w) {
          const V v = hn::LoadU(d, x + 2 * k);
          HWY_UNROLL(4)
          for (int o = 0; o < kOutputs; ++o) {
            real[o] = hn::MulAdd(hn::Set(d, w[o * dims].re), v, real[o]);
            imaginary[o] = hn::MulAdd(hn::Set(d, w[o * dims].im), v, imaginary[o]);
          }
        }
      }
      HWY_UNROLL(4)
      for (int o = 0; o < kOutputs; ++o) {
        if (group + o >= n) continue;
        float* out = &job.out[(group + o) * job.pitch + size_t(index) * job.length].re;
        const V y = hn::MulAdd(hn::Reverse2(d, imaginary[o]), signs, real[o]);
        store_some(y, d, out + at, 2 * job.length - at);
      }
    }
  }
}

void filter_all(const Rows& rows, const FilterJob& job) {
  const FilterSetup& setup = job.setup;
  const int threads = std::min(job.threads, job.blocks), n = setup.elements, dims = n * setup.taps;
  std::vector<Block> blocks(threads, Block(job));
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
