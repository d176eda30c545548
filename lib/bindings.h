// What the bindings of every area share. They check each shape that a kernel relies on.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstring>

#include "widelane/rows.h"

// Our complex types have the layout of std::complex, and so of NumPy's.
namespace pybind11 {
template <>
struct format_descriptor<widelane::Complex64> : format_descriptor<std::complex<float>> {};
template <>
struct format_descriptor<widelane::Complex128> : format_descriptor<std::complex<double>> {};
namespace detail {
template <>
struct npy_format_descriptor<widelane::Complex64> : npy_format_descriptor<std::complex<float>> {};
template <>
struct npy_format_descriptor<widelane::Complex128> : npy_format_descriptor<std::complex<double>> {};
}  // namespace detail
}  // namespace pybind11

namespace widelane {

namespace py = pybind11;

// Raises ValueError in Python unless the condition holds.
inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// The memory of a contiguous array of at least `count` values of type T. Any other array is refused
// rather than converted, since a kernel would then write to the copy.
template <class T>
T* memory(const py::array& array, size_t count) {
  using Value = std::remove_const_t<T>;
  require(py::isinstance<py::array_t<Value, py::array::c_style>>(array),
          "an array has the wrong type or is not contiguous");
  require(size_t(array.size()) >= count, "an array is too small");
  require(std::is_const_v<T> || array.writeable(), "an array is read-only");
  return static_cast<T*>(const_cast<void*>(array.data()));
}

// A struct that Python made as a NumPy record, as it does for a CUDA kernel.
template <class T>
T from_bytes(const py::bytes& bytes) {
  const std::string_view view = bytes;
  require(view.size() == sizeof(T), "a struct has the wrong size");
  T value;
  std::memcpy(&value, view.data(), sizeof value);
  return value;
}

// Views of arrays that are all complex64 of shape (n), or all int16 of shape (n, 2).
inline Rows to_rows(const std::vector<py::array>& arrays) {
  require(!arrays.empty(), "there are no sample rows");
  Rows rows;
  rows.sc16 = arrays[0].itemsize() == sizeof(int16_t);
  rows.samples = arrays[0].shape(0);
  for (const py::array& array : arrays) {
    require(size_t(array.shape(0)) == rows.samples, "sample rows differ in length");
    if (rows.sc16) {
      rows.data.push_back(memory<const int16_t>(array, 2 * rows.samples));
    } else {
      rows.data.push_back(memory<const Complex64>(array, rows.samples));
    }
  }
  return rows;
}

// Each adds an area's functions to its submodule, and is defined in that area's bind.cc.
void bind_array(py::module_ module);
void bind_dsp(py::module_ module);
void bind_dvbt(py::module_ module);
void bind_dvbt2(py::module_ module);
void bind_fec(py::module_ module);
void bind_gnss(py::module_ module);
void bind_ldpc(py::module_ module);
void bind_migration(py::module_ module);
void bind_ofdm(py::module_ module);
void bind_radar(py::module_ module);
void bind_recording(py::module_ module);
void bind_wifi(py::module_ module);

}  // namespace widelane
