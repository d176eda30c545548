// The kernels of the correlator bank, as Python sees them.
#include "bindings.h"

#include "widelane/gnss/spacetime.h"
#include "widelane/gnss/track.h"

namespace widelane {
namespace {
using namespace gnss;

void check_signal(const Setup& setup) {
  const int most_runs = setup.is_boc ? 2 * setup.code_chips : setup.code_chips;
  require(setup.codes > 0 && setup.codes <= 2 && setup.chip_step > 0, "wrong setup");
  require(setup.slices > 0 && setup.slices <= kMaxSlices, "the code is too long");
  require(setup.table_size >= most_runs + kTablePadding &&
              setup.slot_floats >= setup.slices * setup.codes * setup.table_size,
          "the replicas have too little room");
  require(setup.pattern_periods > 0 && setup.pattern_periods <= 64 * kOverlayWords * setup.slices &&
              setup.data_periods > 0 && setup.data_periods < 64,
          "a secondary code is too long");
  require(setup.symbol_periods > 0 && setup.symbol_periods <= kMaxSymbolPeriods,
          "the data symbol is too long");
}

void track_blocks(const py::array& setups, const std::vector<py::array>& samples, int length,
                  Int64 first_sample, const py::array& edges, const py::array& signs,
                  const py::array& channels, const py::array& statistics, const py::array& records,
                  const py::array& sums, const py::array& scratch, int threads,
                  const py::function& meanwhile) {
  TrackJob job;
  job.signals = setups.size();
  require(job.signals > 0 && job.signals <= kMaxSignals, "wrong number of signals");
  std::copy_n(memory<const Setup>(setups, job.signals), job.signals, job.setups);
  const Setup& setup = job.setups[0];
  const Rows rows = to_rows(samples);
  const size_t n = rows.size(), slots = size_t(setup.channels) * setup.capacity;
  require(int(n) == setup.elements && n <= kMaxElements, "wrong number of elements");
  require(length > 0 && length <= kMaxBlockSamples && rows.samples % length == 0,
          "wrong block length");
  require(threads > 0 && setup.live_shapes > 0 && setup.live_shapes <= setup.shapes, "wrong setup");
  for (int signal = 0; signal < job.signals; ++signal) check_signal(job.setups[signal]);
  require(setup.null_count >= 0 && setup.null_count <= kMaxNulls, "too many nulls");
  const int blocks = rows.samples / length;
  const size_t replica_floats = size_t(setup.channels) * setup.slot_floats;
  job.length = length;
  job.blocks = blocks;
  job.first_sample = first_sample;
  job.edges = memory<const float>(edges, replica_floats);
  job.signs = memory<const float>(signs, replica_floats);
  job.channels = memory<Channel>(channels, setup.channels);
  job.statistics = memory<Complex128>(
      statistics, (kWindowBlocks - 1 + blocks) * setup.shapes * statistics_size(n));
  job.records = memory<Record>(records, slots);
  job.sums = memory<Complex64>(sums, slots * n * kLags);
  job.scratch = memory<float>(scratch, threads * scratch_floats(setup, length));
  job.threads = threads;
  std::exception_ptr error;
  job.meanwhile = [&] {
    py::gil_scoped_acquire held;
    try {
      meanwhile();
    } catch (const py::error_already_set&) {
      error = std::current_exception();
    }
  };
  {
    py::gil_scoped_release released;
    track(rows, job);
  }
  if (error) std::rethrow_exception(error);
}

void bind_tracking(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Setup, rate_hz, sample_s, elements, aligns, shapes, live_shapes,
                       chip_rate_hz, samples_per_chip, carrier_hz, data_phase, data_secondary,
                       data_periods, pattern_periods, codes, slices, code_chips, symbol_periods,
                       is_boc, shape, peak_slope, chip_step, short_runs, method, pll_bandwidth_hz,
                       fll_bandwidth_hz, dll_bandwidth_hz, half_spacing_chips, steering_time_s,
                       null_count, nulls, channels, table_size, slot_floats, capacity);
  PYBIND11_NUMPY_DTYPE(Pairs, products, weight, lag_periods);
  PYBIND11_NUMPY_DTYPE(Integration, beam, amplitude, pairs, periods);
  PYBIND11_NUMPY_DTYPE(SymbolEdges, sliding_sum, prompts, energies, symbols, known, last_period);
  PYBIND11_NUMPY_DTYPE(CarrierLoop, rate_hz_s, steady_rate_hz_s, bandwidth_hz, widening,
                       mean_error_rad, pairs, information, gathered_s, correction_hz);
  PYBIND11_NUMPY_DTYPE(Learning, symbols, residuals, mean_step, lag, strength_steps, surprise);
  PYBIND11_NUMPY_DTYPE(LockTests, phase, presence, scatter, steps);
  PYBIND11_NUMPY_DTYPE(OverlaySearch, sum, signs, count, found, is_inverted, later_periods);
  PYBIND11_NUMPY_DTYPE(SidePeaks, difference, snr, information, probes, is_centred);
  PYBIND11_NUMPY_DTYPE(Channel, prn, signal, runs, run_slack, role, fixed_weights, locked,
                       interrupted, records, seeks_overlay, place, first_period, period, overlay,
                       updates, unlocked_periods, start, samples_per_chip, carrier_cycles,
                       doppler_hz, code_drift_chips, steering_periods, cn0_dbhz, last_prompt,
                       earlier, integration, edges, carrier, learning, tests, search, sides,
                       steering, weights, sums, code_delays, data_sums, probe_sums);
  PYBIND11_NUMPY_DTYPE(Record, period, sample, fraction, carrier_cycles, doppler_hz, cn0_dbhz, prn,
                       locked, beam, data);
  module.attr("SETUP") = py::dtype::of<Setup>();
  module.attr("CHANNEL") = py::dtype::of<Channel>();
  module.attr("RECORD") = py::dtype::of<Record>();
  module.attr("WINDOW_BLOCKS") = kWindowBlocks;
  module.attr("MAX_NULLS") = kMaxNulls;
  module.attr("TABLE_PADDING") = kTablePadding;
  module.def("scratch_floats", [](const py::array& setup, int length) {
    return scratch_floats(*memory<const Setup>(setup, 1), length);
  });
  module.def("track", track_blocks, py::arg("setup"), py::arg("samples"), py::arg("length"),
             py::arg("first_sample"), py::arg("edges"), py::arg("signs"), py::arg("channels"),
             py::arg("statistics"), py::arg("records"), py::arg("sums"), py::arg("scratch"),
             py::arg("threads"), py::arg("meanwhile"));
}

}  // namespace
}  // namespace widelane
