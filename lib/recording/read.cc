#include "widelane/recording/read.h"

#include <unistd.h>

#include <cerrno>

#include "parallel.h"

namespace widelane::recording {
namespace {

constexpr size_t kShareBytes = 1 << 20;  // what a thread reads at a time
constexpr size_t kSharesPerThread = 4;   // fewer would not repay starting it

// One piece of a read, and the read that it is a piece of.
struct Share {
  Read* whole;
  Read piece;
};

// Returns 0, an errno or kEndOfFile.
int read_whole(Read read) {
  while (read.bytes) {
    const ssize_t count = pread(read.descriptor, read.out, read.bytes, read.offset);
    if (count == 0) return kEndOfFile;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) {
      read.out += count;
      read.offset += count;
      read.bytes -= count;
    }
  }
  return 0;
}

}  // namespace

void read_files(std::vector<Read>& reads, int threads) {
  std::vector<Share> shares;
  for (Read& read : reads) {
    for (size_t done = 0; done < read.bytes; done += kShareBytes) {
      const size_t bytes = std::min(kShareBytes, read.bytes - done);
      shares.push_back(
          {&read, {read.descriptor, read.offset + Int64(done), read.out + done, bytes, 0}});
    }
  }
  threads = std::min<size_t>(threads, shares.size() / kSharesPerThread);
  parallel_for(shares.size(), threads,
               [&](int i, int) { shares[i].piece.error = read_whole(shares[i].piece); });
  for (const Share& share : shares) {
    if (share.piece.error) share.whole->error = share.piece.error;
  }
}

}  // namespace widelane::recording
