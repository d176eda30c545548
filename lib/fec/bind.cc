#include "bindings.h"

#include "widelane/fec/reed_solomon.h"
#include "widelane/fec/scrambler.h"
#include "widelane/fec/viterbi.h"

namespace widelane {
namespace {
using namespace fec;

Code make_code(int constraint, const std::vector<unsigned>& polynomials, unsigned inverted) {
  require(kMinConstraint <= constraint && constraint <= kMaxConstraint, "bad constraint length");
  require(!polynomials.empty() && polynomials.size() <= kMaxOutputs, "bad number of polynomials");
  return Code(constraint, polynomials, inverted);
}

py::array encode(const Code& code, const py::array& bytes) {
  const size_t count = bytes.size();
  const uint8_t* in = memory<const uint8_t>(bytes, count);
  py::array_t<uint8_t> coded(count * code.outputs() + Code::kEncodeSlack);
  code.encode(in, count, 0, coded.mutable_data());
  return coded[py::slice(0, -Code::kEncodeSlack, 1)].cast<py::array>();
}

py::tuple decode_windows(const Code& code, const py::array& soft, size_t segment, size_t overlap,
                         size_t steps, const py::array& bits, int threads) {
  require(segment > 0 && segment % kSegmentUnit == 0, "bad segment");
  require(overlap > 0 && overlap % kOverlapUnit == 0, "bad overlap");
  require(segment + 2 * overlap <= kMaxWindow, "the windows are too long");
  require(threads > 0, "bad number of threads");
  require(bits.ndim() == 2 && bits.shape(1) * 8 % segment == 0, "bits must be whole segments");
  const size_t rows = bits.shape(0), windows = bits.shape(1) * 8 / segment;
  const Windows layout{rows, windows, segment, overlap, steps};
  const size_t width = (layout.windows * segment + 2 * overlap) * code.outputs();
  require(soft.ndim() == 2 && size_t(soft.shape(1)) == width, "soft values do not fit the windows");
  const int8_t* in = memory<const int8_t>(soft, layout.rows * width);
  uint8_t* out = memory<uint8_t>(bits, 0);
  Tally tally;
  {
    py::gil_scoped_release released;
    tally = decode(code, layout, in, out, threads);
  }
  return py::make_tuple(tally.compared, tally.wrong);
}

// `count` columns of a 2-D array, from `first` on.
template <class T>
Grid<T> columns(const py::array& array, size_t rows, size_t first, size_t count) {
  require(array.ndim() == 2 && first + count <= size_t(array.shape(1)), "rows are too short");
  return {memory<T>(array, rows * array.shape(1)) + first, size_t(array.shape(1))};
}

// Each row of `all` has `count` outputs from column `first` on, of which the first meets entry
// `phase` of the pattern. The same row of `sent` has those that are not left out.
void puncture(const Puncturing& pattern, const py::array& all, size_t first, size_t count,
              size_t phase, const py::array& sent) {
  const size_t rows = all.shape(0);
  phase %= pattern.period();
  const auto in = columns<const int8_t>(all, rows, first, count);
  const auto out = columns<int8_t>(sent, rows, 0, pattern.kept(phase, count));
  py::gil_scoped_release released;
  pattern.puncture(in, out, rows, phase, count);
}

void depuncture(const Puncturing& pattern, const py::array& all, size_t first, size_t count,
                size_t phase, const py::array& sent) {
  const size_t rows = all.shape(0);
  phase %= pattern.period();
  const auto in = columns<const int8_t>(sent, rows, 0, pattern.kept(phase, count));
  const auto out = columns<int8_t>(all, rows, first, count);
  py::gil_scoped_release released;
  pattern.depuncture(in, out, rows, phase, count);
}

py::array quantise_rows(const py::array& values, float scale) {
  require(values.ndim() == 2, "values must be in rows");
  const size_t rows = values.shape(0), count = values.shape(1);
  const float* in = memory<const float>(values, rows * count);
  py::array_t<int8_t> soft({rows, count});
  int8_t* out = soft.mutable_data();
  {
    py::gil_scoped_release released;
    for (size_t r = 0; r < rows; ++r) fec::quantise(in + r * count, count, scale, out + r * count);
  }
  return soft;
}

Scrambler make_scrambler(Action action, Packing packing, uint32_t taps, int delay,
                         const std::vector<uint8_t>& pattern) {
  require(0 <= delay && delay <= kRegisterBits, "bad delay");
  require(action != Action::kPattern || !pattern.empty(), "the pattern is empty");
  return Scrambler(action, packing, taps, delay, pattern);
}

void scramble(Scrambler& scrambler, const py::array& items, const py::array& result,
              const std::vector<std::pair<uint64_t, uint32_t>>& bits_and_seeds) {
  std::vector<Scrambler::Reset> resets;
  for (const auto& [bit, seed] : bits_and_seeds) resets.push_back({bit, seed});
  const size_t count = items.size();
  const uint8_t* in = memory<const uint8_t>(items, count);
  uint8_t* out = memory<uint8_t>(result, count);
  py::gil_scoped_release released;
  scrambler.process(in, out, count, resets);
}

ReedSolomon make_reed_solomon(const std::array<uint8_t, ReedSolomon::kLongest>& powers,
                              int parity_bytes, int first_root) {
  require(0 < parity_bytes && parity_bytes < ReedSolomon::kLongest, "bad number of parity bytes");
  require(0 <= first_root && first_root < ReedSolomon::kLongest, "bad first root");
  return ReedSolomon(powers, parity_bytes, first_root);
}

int correct_word(const ReedSolomon& code, const py::array& word) {
  require(word.size() <= ReedSolomon::kLongest, "the word is too long");
  return code.correct(memory<uint8_t>(word, word.size()), word.size());
}

}  // namespace

void bind_fec(py::module_ module) {
  bind_ldpc(module);
  using py::arg;
  py::class_<Code>(module, "Code")
      .def(py::init(&make_code))
      .def("encode", encode)
      .def("decode", decode_windows, arg("soft"), arg("segment"), arg("overlap"), arg("steps"),
           arg("bits"), arg("threads"));
  py::class_<Puncturing>(module, "Puncturing")
      .def(py::init([](const std::vector<uint8_t>& pattern) {
        require(!pattern.empty(), "the pattern is empty");
        return Puncturing(pattern);
      }))
      .def("puncture", puncture, arg("all"), arg("first"), arg("count"), arg("phase"), arg("sent"))
      .def("depuncture", depuncture, arg("all"), arg("first"), arg("count"), arg("phase"),
           arg("sent"));
  module.def("quantise", quantise_rows);
  py::class_<ReedSolomon>(module, "ReedSolomon")
      .def(py::init(&make_reed_solomon))
      .def("correct", correct_word);

  py::enum_<Action>(module, "Action")
      .value("additive", Action::kAdditive)
      .value("scramble", Action::kScramble)
      .value("descramble", Action::kDescramble)
      .value("pattern", Action::kPattern);
  py::enum_<Packing>(module, "Packing")
      .value("unpacked", Packing::kUnpacked)
      .value("high_first", Packing::kHighFirst)
      .value("low_first", Packing::kLowFirst);
  py::class_<Scrambler>(module, "Scrambler")
      .def(py::init(&make_scrambler), arg("action"), arg("packing"), arg("taps"), arg("delay"),
           arg("pattern"))
      .def("set_period", &Scrambler::set_period)
      .def("reset", &Scrambler::reset)
      .def("process", scramble);
}

}  // namespace widelane
