// Reads from several files at once.
#pragma once

#include <vector>

#include "widelane/rows.h"

namespace widelane::recording {

// `bytes` bytes from `offset` in an open file, to be put at `out`.
struct Read {
  int descriptor;
  Int64 offset;
  char* out;
  size_t bytes;
  int error;  // 0, or else set to an errno or to kEndOfFile
};
constexpr int kEndOfFile = -1;

// Makes all the reads, cut up among threads: one thread copies from the page cache more slowly
// than a GPU works.
void read_files(std::vector<Read>& reads, int threads);

}  // namespace widelane::recording
