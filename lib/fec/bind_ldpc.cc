#include "bindings.h"

#include "widelane/fec/bch.h"
#include "widelane/fec/ldpc.h"

namespace widelane {
namespace {

void decode_ldpc(const py::array& edges, const py::array& starts, const py::array& soft,
                 bool is_grouped, int most_passes, const py::array& bytes, const py::array& passes,
                 int threads) {
  require(soft.ndim() == 2 && starts.size() > 1, "the soft bits must be [word, bit]");
  const int frames = soft.shape(0), layers = starts.size() - 1;
  const int groups = soft.shape(1) / ldpc::kGroupBits;
  const int* firsts = memory<const int>(starts, 0);
  const auto* all =
      reinterpret_cast<const ldpc::Edge*>(memory<const int>(edges, 3 * firsts[layers]));
  for (int layer = 0; layer < layers; ++layer) {
    const int count = firsts[layer + 1] - firsts[layer];
    require(2 <= count && count <= ldpc::kMostEdgesInALayer, "a layer has too few or many edges");
  }
  for (int edge = 0; edge < firsts[layers]; ++edge) {
    require(all[edge].group < groups, "the words are too short for the matrix");
  }
  const int8_t* in = memory<const int8_t>(soft, 0);
  uint8_t* out = memory<uint8_t>(bytes, size_t(frames) * (groups - layers) * ldpc::kGroupBits / 8);
  int* counts = memory<int>(passes, frames);
  py::gil_scoped_release released;
  ldpc::decode({all, firsts, layers, groups}, in, frames, is_grouped, most_passes, out, counts,
               threads);
}

// Calls `work` on each row of bytes, and returns what it returns.
template <class Work>
py::array_t<int> each_bch_word(const Bch& code, const py::array& words, const Work& work) {
  require(words.ndim() == 2 && words.shape(1) > code.parity_bytes(), "the words are too short");
  const int count = words.shape(0), bytes = words.shape(1);
  uint8_t* data = memory<uint8_t>(words, 0);
  py::array_t<int> results(count);
  int* out = results.mutable_data();
  {
    py::gil_scoped_release released;
    for (int n = 0; n < count; ++n) out[n] = work(data + size_t(n) * bytes, bytes);
  }
  return results;
}

}  // namespace

void bind_ldpc(py::module_ module) {
  module.def("decode_ldpc", decode_ldpc);
  module.attr("LDPC_STEPS_PER_NAT") = ldpc::kStepsPerNat;
  py::class_<Bch>(module, "Bch")
      .def(py::init<int, int, const std::vector<uint8_t>&>())
      .def_property_readonly("parity_bytes", &Bch::parity_bytes)
      .def("encode",
           [](const Bch& code, const py::array& words) {
             each_bch_word(code, words, [&](uint8_t* word, int bytes) {
               code.encode(word, bytes);
               return 0;
             });
           })
      .def("correct", [](const Bch& code, const py::array& words) {
        return each_bch_word(code, words,
                             [&](uint8_t* word, int bytes) { return code.correct(word, bytes); });
      });
}

}  // namespace widelane
