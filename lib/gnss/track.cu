// The correlator bank on the GPU; track.cc explains the method. Four launches cover a batch:
// running sums, statistics and inverses for all blocks at once, then the channels, which close
// their loops without leaving the device. ELEMENTS, THREADS, CLUSTER, the most CODES of
// any signal, and PROBES, which says whether any has BOC, are set when this file is compiled.
#include "widelane/gnss/period.h"

using namespace widelane;
using namespace widelane::gnss;

constexpr int kGroup = ELEMENTS >= 3 ? 4 : ELEMENTS;  // elements that share a memory sector
constexpr int kGroups = (ELEMENTS + kGroup - 1) / kGroup;
constexpr int kMatrix = ELEMENTS * ELEMENTS;
constexpr int kLanes = 32;  // of a warp
constexpr int kThreads = THREADS, kWarps = kThreads / kLanes;
constexpr unsigned kAllLanes = 0xffffffffu;

// Running sums lie as [block][group][length + 2][kGroup].
__device__ __forceinline__ size_t table_at(int block, int element, int length) {
  return (size_t(block) * kGroups + element / kGroup) * (length + 2) * kGroup + element % kGroup;
}

// The running sum at a position, less that of the block's mean.
__device__ __forceinline__ float2 interpolate(const float2* table, float position, float2 mean) {
  const int whole = int(position);
  const float fraction = position - whole;
  const float2 below = __ldg(table + whole * kGroup), above = __ldg(table + (whole + 1) * kGroup);
  return {fmaf(fraction, above.x - below.x, fmaf(-position, mean.x, below.x)),
          fmaf(fraction, above.y - below.y, fmaf(-position, mean.y, below.y))};
}

__device__ __forceinline__ float2 block_mean(const float2* table, int length) {
  const float2 total = __ldg(table + length * kGroup);
  return {total.x / length, total.y / length};
}

// I or Q of a sample. A damaged value is counted, and read as zero.
__device__ __forceinline__ int repaired(short value, int&) { return value; }

__device__ __forceinline__ float repaired(float value, int& damaged) {
  if (fabsf(value) < kLargestSample) return value;
  ++damaged;
  return 0;
}

// Fills the tables. Grid (blocks, kGroups). In each round a thread sums kEach consecutive samples
// of one element, its `member` of the group, and then adds the sum of all that came before them.
template <class Sum, class Sample>
__device__ void running_sums(const Sample* samples, Int64 pitch, int length, float2* tables,
                             int* damaged_values) {
  constexpr int kEach = 8;
  __shared__ Sum totals[kWarps][kGroup][2];
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes, member = threadIdx.x % kGroup;
  const int element = blockIdx.y * kGroup + member;
  const Sample* row = samples + element * pitch + Int64(blockIdx.x) * length;
  float2* table = tables + table_at(blockIdx.x, element, length);
  if (threadIdx.x < kGroup) table[0] = {0, 0};
  Sum carry_x = 0, carry_y = 0;  // the sum of the earlier rounds
  int damaged = 0;
  for (int base = 0; base <= length; base += kThreads / kGroup * kEach) {
    const int first = base + threadIdx.x / kGroup * kEach;
    Sum x[kEach], y[kEach], sum_x = 0, sum_y = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const Sample v = element < ELEMENTS && first + i < length ? row[first + i] : Sample{0, 0};
      sum_x += repaired(v.x, damaged);
      sum_y += repaired(v.y, damaged);
      x[i] = sum_x;
      y[i] = sum_y;
    }
    // Add the sums of the warp's earlier lanes that have the same element.
    for (int step = kGroup; step < kLanes; step *= 2) {
      const Sum up_x = __shfl_up_sync(kAllLanes, sum_x, step);
      const Sum up_y = __shfl_up_sync(kAllLanes, sum_y, step);
      if (lane >= step) {
        sum_x += up_x;
        sum_y += up_y;
      }
    }
    if (lane >= kLanes - kGroup) {
      totals[warp][member][0] = sum_x;
      totals[warp][member][1] = sum_y;
    }
    __syncthreads();
    // Add those of the earlier warps and rounds.
    Sum before_x = sum_x - x[kEach - 1], before_y = sum_y - y[kEach - 1];
    for (int w = 0; w < kWarps; ++w) {
      if (w == warp) {
        before_x += carry_x;
        before_y += carry_y;
      }
      carry_x += totals[w][member][0];
      carry_y += totals[w][member][1];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (first + i > length) break;
      table[(first + i + 1) * kGroup] = {float(before_x + x[i]), float(before_y + y[i])};
    }
  }
  if (damaged) atomicAdd(damaged_values + blockIdx.x, damaged);
}

extern "C" __global__ __launch_bounds__(kThreads) void sum_sc16(const short2* samples, Int64 pitch,
                                                                int length, float2* tables,
                                                                int* damaged_values) {
  if (length <= kMostExactSamples) {
    running_sums<int>(samples, pitch, length, tables, damaged_values);
  } else {
    running_sums<float>(samples, pitch, length, tables, damaged_values);
  }
}

extern "C" __global__ __launch_bounds__(kThreads) void sum_fc32(const float2* samples, Int64 pitch,
                                                                int length, float2* tables,
                                                                int* damaged_values) {
  running_sums<float>(samples, pitch, length, tables, damaged_values);
}

// Each block's statistics, as channel.h lays them out. Grid (blocks, shapes). A warp sums one entry
// of the upper triangle at a time.
extern "C" __global__ __launch_bounds__(kThreads) void block_statistics(const Setup* setup,
                                                                        const float2* tables,
                                                                        int length,
                                                                        int* damaged_values,
                                                                        Complex128* statistics) {
  const int chips = sampled_chips(*setup, length), lane = threadIdx.x % kLanes;
  const float samples_per_chip = setup->samples_per_chip;
  const int shape = blockIdx.y, row = (kWindowBlocks - 1 + blockIdx.x) * setup->shapes + shape;
  Complex128* out = statistics + row * statistics_size(ELEMENTS);
  if (shape >= setup->live_shapes) {
    for (int i = threadIdx.x; i < statistics_size(ELEMENTS); i += kThreads) out[i] = {0, 0};
    return;
  }
  const bool is_boc = setup->is_boc || shape > 0;
  const auto chip_sum = [&](int element, int index) {
    const float chip = sampled_chip_start(index, setup->chip_step, is_boc);
    const float2* table = tables + table_at(blockIdx.x, element, length);
    const float2 mean = block_mean(table, length);
    const float2 from = interpolate(table, chip * samples_per_chip, mean);
    const float2 to = interpolate(table, fminf((chip + 1) * samples_per_chip, length), mean);
    if (!is_boc) return Complex128{to.x - from.x, to.y - from.y};
    const float2 middle = interpolate(table, (chip + 0.5f) * samples_per_chip, mean);
    return Complex128{(middle.x - from.x) - (to.x - middle.x),
                      (middle.y - from.y) - (to.y - middle.y)};
  };
  bool has_signal = false;
  for (int entry = threadIdx.x / kLanes; entry < kMatrix; entry += kWarps) {
    const int i = entry / ELEMENTS, j = entry % ELEMENTS;
    if (j < i) continue;
    Complex128 sum{0, 0};
    for (int chip = lane; chip < chips; chip += kLanes) {
      sum = sum + chip_sum(i, chip) * conj(chip_sum(j, chip));
    }
    for (int step = kLanes / 2; step; step /= 2) {
      sum.re += __shfl_xor_sync(kAllLanes, sum.re, step);
      sum.im += __shfl_xor_sync(kAllLanes, sum.im, step);
    }
    if (i == j) {
      sum.im = 0;
      has_signal |= sum.re > 0;
    }
    if (lane == 0) {
      out[entry] = sum;
      out[j * ELEMENTS + i] = conj(sum);
    }
  }
  has_signal = __syncthreads_or(has_signal);
  if (threadIdx.x == 0) {
    out[kMatrix] = {has_signal ? double(chips) : 0, 0};
    if (shape > 0) return;
    out[kMatrix].im = damaged_values[blockIdx.x];
    damaged_values[blockIdx.x] = 0;  // for the next batch
  }
}

// Grid (blocks, live shapes), of one thread each. `solutions` is
// [block][shape][without and with nulls][covariance, inverse][kMatrix].
extern "C" __global__ void solve_blocks(const Setup* setup, const Complex128* statistics,
                                        Complex128* solutions) {
  const int row = blockIdx.x * setup->shapes + blockIdx.y;
  const int history_rows = (kWindowBlocks - 1) * setup->shapes;
  Complex128* out = solutions + size_t(row) * 4 * kMatrix;
  solve_window(*setup, statistics + (history_rows + row) * statistics_size(ELEMENTS), ELEMENTS, out,
               out + kMatrix);
  if (!setup->null_count) return;
  for (int i = 0; i < 2 * kMatrix; ++i) out[2 * kMatrix + i] = out[i];
  add_nulls(*setup, ELEMENTS, out + 2 * kMatrix, out + 3 * kMatrix);
}

// In track_channels the first warp runs the loops, while the other threads, the workers, correlate.
// A row of their sums is [element][lag][I, Q] for the tracked code, then [element][I, Q] for data,
// then [element][probe][I, Q].
constexpr int kWorkers = kThreads - kLanes;
constexpr int kDataFloats = kGroups * kGroup * 2 * kLags;  // where the data code's sums start
constexpr int kProbeFloats = kDataFloats + (CODES - 1) * kGroups * kGroup * 2;
constexpr int kSumFloats = kProbeFloats + PROBES * kGroups * kGroup * 2 * kProbes;

// A period of a long code is too much for one multiprocessor. Where there are clusters, several
// share its edges, exchange their sums, and each run the same loops.
#if CLUSTER > 1 && __CUDA_ARCH__ >= 900
constexpr int kCluster = CLUSTER;
#define CLUSTERED __cluster_dims__(kCluster)

__device__ __forceinline__ void cluster_barrier() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of another member of the cluster.
__device__ __forceinline__ float* in_rank(float* shared, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
  return shared;
}
#else
constexpr int kCluster = 1;
#define CLUSTERED

__device__ __forceinline__ void cluster_barrier() { __syncthreads(); }
__device__ __forceinline__ float* in_rank(float* shared, int) { return shared; }
#endif

// Leaves each warp's share of a piece's correlations in its row of `partial`. Summed by parts, each
// run edge is read once and weighted by the step that the replica takes there.
template <int kCount>
__device__ __forceinline__ void correlate_piece(const Piece& piece, const float* edges,
                                                const float* signs, int runs, int slack,
                                                int code_chips, const float2* tables, int block,
                                                int length, float* partial) {
  const int worker = threadIdx.x - kLanes, member = worker % kGroup;
  // Runs are nearly evenly spaced, which places the piece among them to within `slack`.
  const float runs_per_sample = __fdividef(runs, code_chips * piece.samples_per_chip);
  const int first = max(int((piece.low - piece.origin) * runs_per_sample) - slack, 0);
  const int last = min(int((piece.high - piece.origin) * runs_per_sample) + slack, runs);
  // A run's sign times the conjugate carrier at its middle, or zero for one outside the piece.
  const auto replica = [&](int run) {
    const int inside = min(max(run, 0), runs);
    const float twice_middle = edges[inside] + edges[inside + 1];
    const float cycles = fmaf(twice_middle, piece.cycles_per_chip / 2, piece.cycles);
    const float sign = run < first || run >= last ? 0 : signs[inside];
    float sine, cosine;
    __sincosf((cycles - rintf(cycles)) * kRadiansPerCycle, &sine, &cosine);
    return float2{cosine * sign, -sine * sign};
  };
  for (int group = 0; group < kGroups; ++group) {
    const float2* table = tables + table_at(block, group * kGroup + member, length);
    const float2 mean = block_mean(table, length);
    float sums[2 * kCount] = {};
#pragma unroll 5
    for (int edge = first + (blockIdx.x % kCluster * kWorkers + worker) / kGroup; edge <= last;
         edge += kCluster * kWorkers / kGroup) {
      const float2 before = replica(edge - 1), after = replica(edge);
      const float step_re = before.x - after.x, step_im = before.y - after.y;
#pragma unroll
      for (int lag = 0; lag < kCount; ++lag) {
        const float origin = piece.origin + (lag - kCount / 2) * piece.lag;
        const float position = fmaf(edges[edge], piece.samples_per_chip, origin);
        const float2 v = interpolate(table, fminf(fmaxf(position, piece.low), piece.high), mean);
        sums[2 * lag] += v.x * step_re - v.y * step_im;
        sums[2 * lag + 1] += v.x * step_im + v.y * step_re;
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) {
      for (int step = kLanes / 2; step >= kGroup; step /= 2) {
        sums[i] += __shfl_xor_sync(kAllLanes, sums[i], step);
      }
      if (worker % kLanes < kGroup) {
        partial[worker / kLanes * kSumFloats + (group * kGroup + member) * 2 * kCount + i] =
            sums[i];
      }
    }
  }
}

// Copies a value with all threads, eight bytes at a time.
template <class T>
__device__ __forceinline__ void copy_together(const T* from, T* to) {
  for (int i = threadIdx.x; i < int(sizeof(T) / 8); i += kThreads) {
    reinterpret_cast<Int64*>(to)[i] = reinterpret_cast<const Int64*>(from)[i];
  }
}

template <int kRows>
__device__ __forceinline__ float column_sum(const float (&rows)[kRows][kSumFloats], int column) {
  float sum = 0;
  for (const float* row : rows) sum += row[column];
  return sum;
}

// What the workers are to correlate next.
struct Work {
  Piece piece;
  int row;  // of the tracked code's replica; the data's follows it
  bool probes;
};

__device__ __forceinline__ Work next_work(const Setup& setup, const Channel& channel, int length) {
  return {next_piece(setup, channel, length), CODES > 1 ? replica_row(setup, channel) : 0,
          PROBES && is_probing(setup, channel)};
}

// Takes each channel through all blocks of the batch. Grid (channels * kCluster). A piece takes two
// steps. First the workers correlate, while the lead thread reviews the period before and aims the
// beam. Then the first warp gathers their sums, and the lead thread closes the period. All members
// of a cluster do the same, and only the one of rank 0 writes the results.
extern "C" __global__ CLUSTERED __launch_bounds__(kThreads) void track_channels(
    const Setup* setups, const float2* tables, const Complex128* solutions, int length, int blocks,
    Int64 first_sample, const float* all_edges, const float* all_signs, Channel* channels,
    Record* records, Complex64* sums) {
  __shared__ Setup setup;
  __shared__ Channel channel;
  __shared__ Complex64 inverse[kMatrix];  // of the block's covariance
  __shared__ Work shared_work;
  __shared__ Closing closing;
  __shared__ float partial[kWorkers / kLanes][kSumFloats];
  __shared__ float exchanged[2][kCluster][kSumFloats];  // the halves alternate, to save a barrier
  __shared__ Record unwanted;                           // takes the records of the other ranks
  const int slot = blockIdx.x / kCluster, rank = blockIdx.x % kCluster;
  if (channels[slot].prn == 0) return;
  copy_together(setups + channels[slot].signal, &setup);
  copy_together(channels + slot, &channel);
  cluster_barrier();
  const float* edges = all_edges + size_t(slot) * setup.slot_floats;
  const float* signs = all_signs + size_t(slot) * setup.slot_floats;
  const bool has_data = CODES > 1 && has_pilot(setup);
  const bool runs_loops = threadIdx.x < kLanes, is_lead = threadIdx.x == 0;
  const int slack = channel.run_slack, chips = setup.code_chips;
  const bool writes_results = rank == 0;
  float* channel_sums = reinterpret_cast<float*>(channel.sums);
  int written = 0;  // records
  int turn = 0;     // the half of `exchanged` that is in use
  solutions += setup.shape * 4 * kMatrix;
  if (keeps_to_nulls(setup, channel)) solutions += 2 * kMatrix;
  if (is_lead) shared_work = next_work(setup, channel, length);

  for (int block = 0; block < blocks; ++block) {
    const Complex128* covariance = solutions + size_t(block) * setup.shapes * 4 * kMatrix;
    // Every piece of a block but its first follows a period that has just been closed.
    for (bool closed = false;; closed = true) {
      __syncthreads();
      const Piece piece = shared_work.piece;
      const int row = shared_work.row;
      const bool probes = PROBES && shared_work.probes;
      const bool closes = piece.closes && written < setup.capacity;
      const size_t record = size_t(slot) * setup.capacity + written;
      if (!runs_loops) {
        const int tracked = row * setup.table_size, data = tracked + setup.table_size;
        correlate_piece<kLags>(piece, edges + tracked, signs + tracked, channel.runs[row], slack,
                               chips, tables, block, length, partial[0]);
        if (has_data) {
          correlate_piece<1>(piece, edges + data, signs + data, channel.runs[row + 1], slack, chips,
                             tables, block, length, partial[0] + kDataFloats);
        }
        if (probes) {
          correlate_piece<kProbes>(probe_piece(piece), edges + tracked, signs + tracked,
                                   channel.runs[row], slack, chips, tables, block, length,
                                   partial[0] + kProbeFloats);
        }
      } else if (!closed) {
        for (int i = threadIdx.x; i < kMatrix; i += kLanes)
          inverse[i] = narrow(covariance[kMatrix + i]);
        __syncwarp();
      }
      if (is_lead) {
        if (closed) {
          review_period(setup, ELEMENTS, inverse, first_sample + Int64(block) * length, closing,
                        channel, writes_results ? records[record - 1] : unwanted);
        }
        bool has_signal = false;
        for (int i = 0; i < ELEMENTS; ++i) has_signal |= inverse[i * ELEMENTS + i].re > 0;
        channel.interrupted |= piece.high > piece.low && !has_signal;
        if (closes) aim_beam(setup, ELEMENTS, covariance, inverse, channel, closing);
      }
      __syncthreads();
      if (kCluster > 1) {
        turn ^= 1;
        for (int i = threadIdx.x; i < kCluster * kSumFloats; i += kThreads) {
          const int column = i % kSumFloats;
          *in_rank(&exchanged[turn][rank][column], i / kSumFloats) = column_sum(partial, column);
        }
        cluster_barrier();
      }
      if (runs_loops) {
        const auto total = [&](int i) {
          return kCluster > 1 ? column_sum(exchanged[turn], i) : column_sum(partial, i);
        };
        constexpr int kFloats = ELEMENTS * 2 * kLags;
        for (int i = threadIdx.x; i < kFloats; i += kLanes) {
          channel_sums[i] += total(i);
          if (closes && writes_results) {
            reinterpret_cast<float*>(sums)[record * kFloats + i] = channel_sums[i];
          }
        }
        for (int i = threadIdx.x; has_data && i < 2 * ELEMENTS; i += kLanes) {
          reinterpret_cast<float*>(channel.data_sums)[i] += total(kDataFloats + i);
        }
        for (int i = threadIdx.x; probes && i < 2 * kProbes * ELEMENTS; i += kLanes) {
          reinterpret_cast<float*>(channel.probe_sums)[i] += total(kProbeFloats + i);
        }
        __syncwarp();
        if (is_lead) {
          if (closes) {
            close_period(setup, ELEMENTS, channel, closing);
          } else {
            channel.start -= length;
          }
          shared_work = next_work(setup, channel, length);
        }
        __syncwarp();
        for (int i = threadIdx.x; closes && i < kFloats; i += kLanes) channel_sums[i] = 0;
      }
      if (!closes) break;
      ++written;
    }
  }
  if (is_lead) channel.records = written;
  __syncthreads();
  if (writes_results) copy_together(&channel, channels + slot);
}
