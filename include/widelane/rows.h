// Sample streams as the CPU kernels take them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "widelane/portable.h"

namespace widelane {

// Equal-length rows of I, Q pairs. A row is an element, or an element delayed by a filter tap.
struct Rows {
  std::vector<const void*> data;
  size_t samples = 0;  // in each row
  bool sc16 = false;   // int16 pairs; otherwise float32 pairs

  size_t size() const { return data.size(); }
  size_t sample_bytes() const { return sc16 ? 2 * sizeof(int16_t) : sizeof(Complex64); }

  // The I of one sample. T must be int16_t if `sc16` is set, and otherwise float.
  template <class T>
  const T* at(size_t row, size_t sample) const {
    return static_cast<const T*>(data[row]) + 2 * sample;
  }
};

}  // namespace widelane
