// The GNSS kernels as Python sees them. The headers say what each does, and the arrays' shapes.
#include "bindings.h"

#include "parallel.h"
#include "widelane/gnss/search.h"
#include "widelane/gnss/spacetime.h"
#include "widelane/gnss/synthesis.h"
#include "widelane/gnss/track.h"

namespace widelane {
namespace {
using namespace gnss;

void track_blocks(const py::array& setups, const std::vector<py::array>& samples, int length,
                  Int64 first_sample, const py::array& edges, const py::array& signs,
                  const py::array& channels, const py::array& statistics, const py::array& records,
                  const py::array& sums, const py::array& scratch, int threads) {
  const Setup setup = *memory<const Setup>(setups, 1);
  const Rows rows = to_rows(samples);
  const size_t n = rows.size(), slots = size_t(setup.channels) * setup.capacity;
  require(int(n) == setup.elements && n <= kMaxElements, "wrong number of elements");
  require(length > 0 && length <= kMaxBlockSamples && rows.samples % length == 0,
          "wrong block length");
  require(setup.table_size >= setup.code_chips + kTablePadding && threads > 0, "wrong setup");
  require(setup.codes > 0 && setup.codes <= 2 && setup.chip_step > 0, "wrong setup");
  require(setup.pattern_periods > 0 && setup.pattern_periods <= kMaxPatternPeriods,
          "the secondary code is too long");
  const int blocks = rows.samples / length;
  const size_t replica_floats = setup.channels * setup.codes * setup.table_size;
  TrackJob job;
  job.setup = setup;
  job.length = length;
  job.blocks = blocks;
  job.first_sample = first_sample;
  job.edges = memory<const float>(edges, replica_floats);
  job.signs = memory<const float>(signs, replica_floats);
  job.channels = memory<Channel>(channels, setup.channels);
  job.statistics =
      memory<Complex128>(statistics, (kWindowBlocks - 1 + blocks) * statistics_size(n));
  job.records = memory<Record>(records, slots);
  job.sums = memory<Complex64>(sums, slots * n * kLags);
  job.scratch = memory<float>(scratch, threads * scratch_floats(setup, length));
  job.threads = threads;
  py::gil_scoped_release released;
  track(rows, job);
}

void filter(const py::array& setups, const std::vector<py::array>& samples, int length,
            const py::array& history, const py::array& statistics, const py::array& out,
            int threads) {
  const FilterSetup setup = *memory<const FilterSetup>(setups, 1);
  const Rows rows = to_rows(samples);
  const int n = rows.size();
  require(n == setup.elements && n <= kMaxElements, "wrong number of elements");
  require(setup.taps > 0 && setup.taps <= kMaxTaps && setup.chip_samples > 0 && threads > 0,
          "wrong setup");
  require(length > 0 && rows.samples > 0 && rows.samples % length == 0, "wrong block length");
  require(out.ndim() == 2 && size_t(out.shape(1)) >= rows.samples, "the output is too short");
  const int blocks = rows.samples / length;
  const size_t size = filter_statistics_size(n * setup.taps), pitch = out.shape(1);
  FilterJob job;
  job.setup = setup;
  job.length = length;
  job.blocks = blocks;
  job.threads = threads;
  job.history = memory<Complex64>(history, n * kMaxTaps);
  job.statistics = memory<Complex128>(statistics, (kWindowBlocks - 1 + blocks) * size);
  job.out = memory<Complex64>(out, n * pitch);
  job.pitch = pitch;
  py::gil_scoped_release released;
  filter_blocks(rows, job);
}

void multiply(const py::array& spectra, const py::array& code, const py::array& products) {
  const size_t rows = spectra.shape(0), length = spectra.shape(1);
  const Complex64* x = memory<const Complex64>(spectra, rows * length);
  const Complex64* c = memory<const Complex64>(code, length);
  Complex64* out = memory<Complex64>(products, rows * length);
  multiply_rows(x, c, rows, length, out);  // too brief to be worth releasing the GIL
}

void power_of(const py::array& values, const py::array& sums) {
  const size_t rows = values.shape(0), length = values.shape(1);
  add_power(memory<const Complex64>(values, rows * length), rows, length,
            memory<float>(sums, length));
}

// Fits each row of prompts [satellite][period], and returns the frequencies and the signs.
py::tuple fit_carriers(const py::array& prompts, int periods_per_bit, int threads) {
  require(periods_per_bit > 0, "a bit has no periods");
  const int count = prompts.shape(0), periods = prompts.shape(1);
  const Complex128* in = memory<const Complex128>(prompts, count * periods);
  py::array_t<double> frequencies(count), signs({count, periods});
  double *frequency = frequencies.mutable_data(), *sign = signs.mutable_data();
  parallel_for(count, threads, [&](int i, int) {
    frequency[i] = fit_carrier(in + i * periods, periods, periods_per_bit, sign + i * periods);
  });
  return py::make_tuple(frequencies, signs);
}

void synthesise(const py::array& rays, const py::array& codes, const py::array& symbols,
                const py::array& delays, const py::array& gains, const py::array& out,
                int threads) {
  const int segments = rays.shape(0), emitters = rays.shape(1), elements = out.shape(0);
  require(segments > 0 && out.shape(1) % segments == 0 && elements <= kMaxElements, "wrong shape");
  Synthesis job;
  job.elements = elements;
  job.emitters = emitters;
  job.segments = segments;
  job.segment_samples = out.shape(1) / segments;
  job.code_chips = codes.shape(1);
  job.symbol_count = symbols.shape(1);
  job.rays = memory<const Ray>(rays, segments * emitters);
  job.codes = memory<const float>(codes, emitters * codes.shape(1));
  job.symbols = memory<const float>(symbols, emitters * symbols.shape(1));
  job.delays = memory<const double>(delays, emitters * elements);
  job.gains = memory<const Complex64>(gains, emitters * elements);
  job.out = memory<Complex64>(out, out.size());
  for (int i = 0; i < segments * emitters; ++i) {
    const Ray& ray = job.rays[i];
    const double* own_delays = job.delays + i % emitters * elements;
    require(ray.chip_step > 0 && ray.chip_step <= kLargestChipStep, "too few samples a chip");
    for (int e = 0; e < elements; ++e) require(ray.chip >= own_delays[e], "delay is too long");
  }
  py::gil_scoped_release released;
  add_emitters(job, threads);
}

void bind_tracking(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Setup, rate_hz, elements, aligns, chip_rate_hz, carrier_hz, data_phase,
                       tracked_secondary, data_secondary, pattern_periods, codes, code_chips,
                       chip_step, short_runs, method, pll_bandwidth_hz, fll_bandwidth_hz,
                       dll_bandwidth_hz, half_spacing_chips, steering_time_s, channels, table_size,
                       capacity);
  PYBIND11_NUMPY_DTYPE(Channel, prn, runs, run_slack, fixed_weights, locked, interrupted, records,
                       first_period, period, updates, unlocked_periods, start, samples_per_chip,
                       carrier_cycles, doppler_hz, code_drift_chips, steering_periods, cn0_dbhz,
                       phase_lock, continuity, scatter, last_prompt, steering, weights, sums,
                       code_delays, data_sums);
  PYBIND11_NUMPY_DTYPE(Record, period, sample, fraction, carrier_cycles, doppler_hz, cn0_dbhz, prn,
                       locked, beam, data);
  module.attr("SETUP") = py::dtype::of<Setup>();
  module.attr("CHANNEL") = py::dtype::of<Channel>();
  module.attr("RECORD") = py::dtype::of<Record>();
  module.attr("WINDOW_BLOCKS") = kWindowBlocks;
  module.attr("TABLE_PADDING") = kTablePadding;
  module.def("scratch_floats", [](const py::array& setup, int length) {
    return scratch_floats(*memory<const Setup>(setup, 1), length);
  });
  module.def("track", track_blocks, py::arg("setup"), py::arg("samples"), py::arg("length"),
             py::arg("first_sample"), py::arg("edges"), py::arg("signs"), py::arg("channels"),
             py::arg("statistics"), py::arg("records"), py::arg("sums"), py::arg("scratch"),
             py::arg("threads"));
}

void bind_filter(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(FilterSetup, half_spacing, delays, elements, taps, chip_samples, blanking);
  module.attr("FILTER_SETUP") = py::dtype::of<FilterSetup>();
  module.attr("MAX_TAPS") = kMaxTaps;
  module.attr("MAX_DIMENSIONS") = kMaxDimensions;
  module.attr("SNAPSHOTS") = kSnapshots;
  module.attr("SEGMENT") = kSegment;
  module.def("filter_work_size", filter_work_size);
  module.def("filter", filter, py::arg("setup"), py::arg("samples"), py::arg("length"),
             py::arg("history"), py::arg("statistics"), py::arg("out"), py::arg("threads"));
}

void bind_search(py::module_& module) {
  module.def("multiply_rows", multiply);
  module.def("add_power", power_of);
  module.def("fit_carriers", fit_carriers);
}

void bind_synthesis(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Ray, chip, chip_step, cycles, cycle_step);
  module.attr("RAY") = py::dtype::of<Ray>();
  module.def("add_emitters", synthesise);
}

}  // namespace

void bind_gnss(py::module_ module) {
  bind_tracking(module);
  bind_filter(module);
  bind_search(module);
  bind_synthesis(module);
}

}  // namespace widelane
