// The channels on the GPU, which close their loops without leaving the device. CLUSTER, the most
// CODES of any signal, and PROBES, which says whether any has BOC, are set when this is compiled.
#include "widelane/gnss/gpu_tables.h"
#include "widelane/gnss/period.h"

using namespace widelane;
using namespace widelane::gnss;

// In track_channels the first warp runs the loops, while the other threads, the workers, correlate.
// A row of their sums is [element][lag][I, Q] for the tracked code, then [element][I, Q] for data,
// then [element][probe][I, Q].
constexpr int kUnrolled = CODES > 1 ? 4 : 2;  // a signal with a pilot has many more edges
constexpr int kWorkers = kThreads - kLanes;
constexpr int kDataFloats = kGroups * kGroup * 2 * kLags;  // where the data code's sums start
constexpr int kProbeFloats = kDataFloats + (CODES - 1) * kGroups * kGroup * 2;
constexpr int kSumFloats = kProbeFloats + PROBES * kGroups * kGroup * 2 * kProbes;

// A period waits for the one before, so it is spread widely. Where there are clusters, several
// multiprocessors share its edges, exchange their sums, and each run the same loops.
#if CLUSTER > 1 && __CUDA_ARCH__ >= 900
constexpr int kCluster = CLUSTER;
#define CLUSTERED __cluster_dims__(kCluster)

// A warp that has written nothing for the others need not wait for its stores to end.
__device__ __forceinline__ void cluster_barrier(bool has_written = true) {
  if (has_written) {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
  } else {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of another member of the cluster.
__device__ __forceinline__ float* in_rank(float* shared, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
  return shared;
}
#else
constexpr int kCluster = 1;
#define CLUSTERED

__device__ __forceinline__ void cluster_barrier(bool = true) { __syncthreads(); }
__device__ __forceinline__ float* in_rank(float* shared, int) { return shared; }
#endif

// Leaves a warp's share of a piece's correlations in `partial`. Summed by parts, each
// run edge is read once and weighted by the step that the replica takes there. `tables` are those
// of its block, and the next block's lie `next_block` entries further on.
template <int kCount>
__device__ __forceinline__ void correlate_piece(const Piece& piece, const float* edges,
                                                const float* signs, int runs, int slack,
                                                int code_chips, const float2* tables,
                                                size_t next_block, int length, float* partial) {
  const int worker = threadIdx.x - kLanes, member = worker % kGroup;
  // Runs are nearly evenly spaced, which places the piece among them to within `slack`.
  const float runs_per_sample = __fdividef(runs, code_chips * piece.samples_per_chip);
  const int first = max(int((piece.low - piece.origin) * runs_per_sample) - slack, 0);
  const int last = min(int((piece.high - piece.origin) * runs_per_sample) + slack, runs);
  const int warps_first =
      first + (blockIdx.x % kCluster * kWorkers + worker / kLanes * kLanes) / kGroup;
  if (warps_first > last) {
    for (int i = worker % kLanes; i < kGroups * kGroup * 2 * kCount; i += kLanes) partial[i] = 0;
    return;
  }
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
    const float2* table = tables + table_at(0, group * kGroup + member, length);
    const float2 mean = block_mean(table, length);
    float sums[2 * kCount] = {};
#pragma unroll kUnrolled
    for (int edge = warps_first + worker % kLanes / kGroup; edge <= last;
         edge += kCluster * kWorkers / kGroup) {
      if (kCount == kLags) {  // the next period reads the next block at almost the same places
        const float position = fmaf(edges[edge], piece.samples_per_chip, piece.origin);
        const int entry = clampf(position + (member - kGroup / 2) * piece.lag + 1, 0, length);
        asm volatile("prefetch.global.L2 [%0];" ::"l"(table + next_block + entry * kGroup));
      }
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
      if (worker % kLanes < kGroup) partial[(group * kGroup + member) * 2 * kCount + i] = sums[i];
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

// A period nearly always lies in two blocks, and the workers correlate both pieces in one step.
constexpr int kPieces = 2;
using Sums = float[kPieces][kSumFloats];

template <int kRows>
__device__ __forceinline__ float column_sum(const Sums (&rows)[kRows], int piece, int column) {
  float sum = 0;
  for (const Sums& row : rows) sum += row[piece][column];
  return sum;
}

// What the workers are to correlate next.
struct Work {
  Piece pieces[kPieces];  // of `block` and of the one after it
  int block, piece_count;
  int row;  // of the tracked code's replica; the data's follows it
  bool probes, closes;
};

// What the channels of a launch share.
struct Batch {
  const float2* tables;
  int length, blocks;
};

// `written` records leave room for another, unless the channel has run wild.
__device__ __forceinline__ Work next_work(const Setup& setup, const Channel& channel,
                                          const Batch& batch, int block, int written) {
  Work work;
  work.block = block;
  work.row = CODES > 1 ? replica_row(setup, channel) : 0;
  work.probes = PROBES && is_probing(setup, channel);
  work.pieces[0] = next_piece(setup, channel, channel.start, batch.length);
  work.pieces[1] = next_piece(setup, channel, channel.start - batch.length, batch.length);
  work.piece_count = work.pieces[0].closes || block + 1 == batch.blocks ? 1 : 2;
  work.closes = (work.piece_count == 1 ? work.pieces[0].closes : work.pieces[1].closes) &&
                written < setup.capacity;
  return work;
}

__device__ __forceinline__ void correlate(const Setup& setup, const Channel& channel,
                                          const Batch& batch, const Work& work, const float* edges,
                                          const float* signs, Sums& partial) {
  const int row = work.row, tracked = row * setup.table_size, data = tracked + setup.table_size;
  const int slack = channel.run_slack, chips = setup.code_chips, length = batch.length;
#pragma unroll 1
  for (int index = 0; index < work.piece_count; ++index) {
    const Piece piece = work.pieces[index];
    const float2* tables = batch.tables + table_at(work.block + index, 0, length);
    const size_t next = work.block + index + 1 < batch.blocks ? table_at(1, 0, length) : 0;
    correlate_piece<kLags>(piece, edges + tracked, signs + tracked, channel.runs[row], slack, chips,
                           tables, next, length, partial[index]);
    if (CODES > 1 && has_pilot(setup)) {
      correlate_piece<1>(piece, edges + data, signs + data, channel.runs[row + 1], slack, chips,
                         tables, next, length, partial[index] + kDataFloats);
    }
    if (PROBES && work.probes) {
      correlate_piece<kProbes>(probe_piece(piece), edges + tracked, signs + tracked,
                               channel.runs[row], slack, chips, tables, next, length,
                               partial[index] + kProbeFloats);
    }
  }
}

// With the lanes of one warp: adds each piece's sums to the channel's, in their order. `total`
// gives one of those by its piece and its column.
template <class Total>
__device__ __forceinline__ void add_sums(const Work& work, int first_column, int count,
                                         const Total& total, Complex64* sums) {
  float* floats = &sums->re;
  for (int i = threadIdx.x; i < 2 * count; i += kLanes) {
    const float first = floats[i] + total(0, first_column + i);
    floats[i] = work.piece_count == 1 ? first : first + total(1, first_column + i);
  }
}

// Notes whether the period overlaps a block that has no signal in it.
__device__ __forceinline__ void note_gap(const Piece& piece, const Complex64* inverse,
                                         Channel& channel) {
  bool has_signal = false;
  for (int i = 0; i < ELEMENTS; ++i) has_signal |= inverse[i * ELEMENTS + i].re > 0;
  channel.interrupted |= piece.high > piece.low && !has_signal;
}

// Takes each channel through all blocks of the batch. Grid (channels * kCluster). A period takes
// two steps. First the workers correlate, while the lead thread reviews the period before and aims
// the beam. Then the first warp gathers their sums, and the lead thread closes the period. All
// members of a cluster do the same, and only the one of rank 0 writes the results.
extern "C" __global__ CLUSTERED __launch_bounds__(kThreads) void track_channels(
    const Setup* setups, const float2* tables, const Complex128* solutions, int length, int blocks,
    Int64 first_sample, const float* all_edges, const float* all_signs, Channel* channels,
    Record* records, Complex64* sums) {
  __shared__ Setup setup;
  __shared__ Channel channel;
  __shared__ Complex64 inverse[kMatrix];  // of the covariance of block `inverted`
  __shared__ Work works[2];               // these alternate, to save a barrier
  __shared__ Closing closing;
  __shared__ Sums partial[kWorkers / kLanes];
  __shared__ Sums exchanged[2][kCluster];  // likewise
  __shared__ Record unwanted;              // takes the records of the other ranks
  const int slot = blockIdx.x / kCluster, rank = blockIdx.x % kCluster;
  if (channels[slot].prn == 0) return;
  copy_together(setups + channels[slot].signal, &setup);
  copy_together(channels + slot, &channel);
  cluster_barrier();
  const Batch batch{tables, length, blocks};
  const bool runs_loops = threadIdx.x < kLanes, is_lead = threadIdx.x == 0;
  const size_t solution_pitch = setup.shapes * 4 * kMatrix;
  solutions += setup.shape * 4 * kMatrix + (keeps_to_nulls(setup, channel) ? 2 * kMatrix : 0);
  int written = 0, inverted = -1;
  bool has_closed = false;  // in the step before
  const auto load_inverse = [&](int block) {
    if (block == inverted) return;
    inverted = block;
    const Complex128* exact = solutions + block * solution_pitch + kMatrix;
    __syncwarp();
    for (int i = threadIdx.x; i < kMatrix; i += kLanes) {
      inverse[i] = narrow(exact[i]);
      if (block + 1 < blocks)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(exact + solution_pitch + i));
    }
    __syncwarp();
  };
  if (is_lead) works[0] = next_work(setup, channel, batch, 0, 0);

  for (int turn = 0;; turn ^= 1) {
    __syncthreads();
    const Work& work = works[turn];
    if (work.block == blocks) break;
    const size_t record = size_t(slot) * setup.capacity + written;
    const int last_block = work.block + work.piece_count - 1;
    if (runs_loops) {
      load_inverse(work.block);
      if (is_lead && has_closed) {
        review_period(setup, ELEMENTS, inverse, first_sample + Int64(work.block) * length, closing,
                      channel, rank == 0 ? records[record - 1] : unwanted);
      }
      if (is_lead) note_gap(work.pieces[0], inverse, channel);
      load_inverse(last_block);
      if (is_lead && work.piece_count > 1) {
        channel.start -= length;
        note_gap(work.pieces[1], inverse, channel);
      }
      if (is_lead && work.closes) {
        aim_beam(setup, ELEMENTS, solutions + last_block * solution_pitch, inverse, channel,
                 closing);
      }
      __syncwarp();
    } else {
      const size_t own = size_t(slot) * setup.slot_floats;
      correlate(setup, channel, batch, work, all_edges + own, all_signs + own,
                partial[threadIdx.x / kLanes - 1]);
      if (kCluster > 1) {  // the workers exchange their sums while the lead thread is still busy
        asm volatile("barrier.sync 1, %0;" ::"n"(kWorkers) : "memory");
        for (int i = threadIdx.x - kLanes; i < kCluster * kPieces * kSumFloats; i += kWorkers) {
          const int column = i % kSumFloats, piece = i / kSumFloats % kPieces;
          float* own_sum = &exchanged[turn][rank][piece][column];
          *in_rank(own_sum, i / (kPieces * kSumFloats)) = column_sum(partial, piece, column);
        }
      }
    }
    cluster_barrier(/*has_written=*/!runs_loops);
    if (!runs_loops) continue;

    const auto total = [&](int piece, int column) {
      return kCluster > 1 ? column_sum(exchanged[turn], piece, column)
                          : column_sum(partial, piece, column);
    };
    constexpr int kSums = ELEMENTS * kLags;
    add_sums(work, 0, kSums, total, channel.sums);
    if (CODES > 1 && has_pilot(setup))
      add_sums(work, kDataFloats, ELEMENTS, total, channel.data_sums);
    if (PROBES && work.probes)
      add_sums(work, kProbeFloats, kProbes * ELEMENTS, total, channel.probe_sums);
    __syncwarp();
    has_closed = work.closes;
    written += has_closed;
    if (is_lead) {
      if (has_closed) {
        close_period(setup, ELEMENTS, channel, closing);
      } else {
        channel.start -= length;
      }
      works[turn ^ 1] = next_work(setup, channel, batch, last_block + !has_closed, written);
    }
    __syncwarp();
    for (int i = threadIdx.x; has_closed && i < kSums; i += kLanes) {
      if (rank == 0) sums[record * kSums + i] = channel.sums[i];
      channel.sums[i] = {0, 0};
    }
  }
  if (is_lead) channel.records = written;
  __syncthreads();
  if (rank == 0) copy_together(&channel, channels + slot);
}
