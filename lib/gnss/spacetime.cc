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
using widelane::HWY_NAMESPACE::store_some;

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

// One thread's block as floats, after kLead samples of the one before, and its working memory.
struct Block {
  static constexpr int kLead = 16;
  static_assert(kLead >= kMaxTaps);

  explicit Block(const FilterJob& job)
      : length(job.length),
        dimensions(job.setup.elements * job.setup.taps),
        stride(hwy::RoundUpTo(2 * dimensions, 8)),
        pitch(2 * (kLead + (segment_count(length) + 1) * kSegment)),
        values(job.setup.elements * pitch),
        power(segment_count(length)),
        kept(power.size()),
        snapshots(kSnapshots * stride),
        work(filter_work_size(job.setup.elements, dimensions)),
        filter(hwy::RoundUpTo(job.setup.elements, 4) * dimensions) {}
  float* row(int element) { return values.data() + element * pitch + 2 * kLead; }

  int length, dimensions;
  size_t stride, pitch;
  std::vector<float> values, power;
  std::vector<unsigned char> kept;
  std::vector<double> snapshots;
  std::vector<Complex128> work;
  std::vector<Complex64> filter;
};

// The last `count` samples before `end`, reaching back into the call before.
void load_before(const Rows& rows, const FilterJob& job, int element, size_t end, int count,
                 float* out) {
  float fresh[2 * Block::kLead];
  const int here = std::min<size_t>(end, count), old = count - here;
  load_samples(rows, element, end - here, here, fresh);
  std::memmove(out, job.history + (element + 1) * kMaxTaps - old, old * sizeof(Complex64));
  std::copy_n(fresh, 2 * here, out + 2 * old);
}

size_t count_damaged(const Rows& rows, size_t first, size_t count) {
  const hn::ScalableTag<float> d;
  size_t good = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t i = 0; i < 2 * count; i += hn::Lanes(d)) {
      const auto v =
          widelane::HWY_NAMESPACE::load_some(d, rows.at<float>(row, first) + i, 2 * count - i);
      good += hn::CountTrue(d, hn::Lt(hn::Abs(v), hn::Set(d, kLargestSample)));
    }
  }
  return rows.size() * hwy::RoundUpTo(2 * count, hn::Lanes(d)) - good;
}

// Loads a block, chooses its segments and removes their mean. Returns the samples kept.
int prepare(const Rows& rows, const FilterJob& job, int index, Block& block) {
  const hn::ScalableTag<float> d;
  const int n = job.setup.elements, segments = block.power.size();
  const size_t first = size_t(index) * job.length, padded = 2 * segments * kSegment;
  for (int e = 0; e < n; ++e) {
    load_before(rows, job, e, first, kMaxTaps, block.row(e) - 2 * kMaxTaps);
    load_samples(rows, e, first, job.length, block.row(e));
    std::fill(block.row(e) + 2 * job.length, block.row(e) + padded, 0.f);
  }
  for (int s = 0; s < segments; ++s) {
    auto sum = hn::Zero(d);
    for (int e = 0; e < n; ++e) {
      for (size_t i = 0; i < 2 * kSegment; i += hn::Lanes(d)) {
        const auto v = hn::LoadU(d, block.row(e) + 2 * s * kSegment + i);
        sum = hn::MulAdd(v, v, sum);
      }
    }
    block.power[s] = hn::GetLane(hn::SumOfLanes(d, sum));
  }
  const int kept = choose_segments(Alone(), job.setup.blanking, block.power.data(), job.length,
                                   block.kept.data());
  for (int e = 0; e < n && kept; ++e) {
    float* row = block.row(e);
    auto total = hn::Zero(d);
    for (int s = 0; s < segments; ++s) {
      auto sum = hn::Zero(d);
      for (size_t i = 0; i < 2 * kSegment; i += hn::Lanes(d)) {
        sum = hn::Add(sum, hn::LoadU(d, row + 2 * s * kSegment + i));
      }
      if (block.kept[s]) total = hn::Add(total, sum);
    }
    const auto zero = hn::Zero(d);
    const auto mean = hn::Mul(hn::OddEven(hn::SumOfLanes(d, hn::OddEven(total, zero)),
                                          hn::SumOfLanes(d, hn::OddEven(zero, total))),
                              hn::Set(d, 1.f / kept));
    for (float* at = row - 2 * Block::kLead; at < row + padded; at += hn::Lanes(d)) {
      hn::StoreU(hn::Sub(hn::LoadU(d, at), mean), d, at);
    }
  }
  return kept;
}

// A snapshot is the sum over a chip at every tap. One vector sums several taps.
int sum_snapshots(const FilterSetup& setup, Block& block, Complex128* statistics) {
  const hn::CappedTag<float, 8> d;
  const int step = snapshot_stride(setup, block.length);
  int count = 0;
  for (int first = 0; first < block.length; first += step) {
    if (!snapshot_is_kept(setup, block.kept.data(), first, block.length)) continue;
    double* snapshot = block.snapshots.data() + count++ * block.stride;
    for (int e = 0; e < setup.elements; ++e) {
      const float* x = block.row(e) + 2 * first;
      float sums[2 * kMaxTaps + 8];
      for (int k = 0; k < 2 * setup.taps; k += hn::Lanes(d)) {
        auto sum = hn::Zero(d);
        for (int i = 0; i < setup.box; ++i) sum = hn::Add(sum, hn::LoadU(d, x + k + 2 * i));
        hn::StoreU(sum, d, sums + k);
      }
      std::copy_n(sums, 2 * setup.taps, snapshot + 2 * e * setup.taps);
    }
  }
  outer_products<8>(block.snapshots.data(), count, block.stride, block.dimensions, statistics);
  return count;
}

// Four outputs at a time, as sums over the real and over the imaginary parts of the weights.
void apply(const FilterJob& job, int index, Block& block) {
  const hn::ScalableTag<float> d;
  using V = hn::Vec<decltype(d)>;
  const int n = job.setup.elements, taps = job.setup.taps, dims = block.dimensions;
  const V flip = hn::OddEven(hn::Set(d, 1.f), hn::Set(d, -1.f));
  for (int group = 0; group < n; group += 4) {
    for (int at = 0; at < 2 * job.length; at += hn::Lanes(d)) {
      V real[4], imaginary[4];
      for (int o = 0; o < 4; ++o) real[o] = imaginary[o] = hn::Zero(d);
      const Complex64* w = block.filter.data() + group * dims;
      for (int e = 0; e < n && block.kept[at / (2 * kSegment)]; ++e) {
        const float* x = block.row(e) + at - 2 * (taps - 1);
        for (int k = 0; k < taps; ++k, ++w) {
          const V v = hn::LoadU(d, x + 2 * k);
          HWY_UNROLL(4)
          for (int o = 0; o < 4; ++o) {
            real[o] = hn::MulAdd(hn::Set(d, w[o * dims].re), v, real[o]);
            imaginary[o] = hn::MulAdd(hn::Set(d, w[o * dims].im), v, imaginary[o]);
          }
        }
      }
      HWY_UNROLL(4)
      for (int o = 0; o < 4; ++o) {
        if (group + o >= n) continue;
        float* out = &job.out[(group + o) * job.pitch + size_t(index) * job.length].re;
        const V y = hn::MulAdd(hn::Reverse2(d, imaginary[o]), flip, real[o]);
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
    statistics[dims * dims] = {double(snapshots), double(damaged)};
    statistics[dims * dims + 1] = {kept ? double(job.length - kept) : 0, 1.0 * (kept > 0)};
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
