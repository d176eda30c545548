// Moves records between the orders that their readers want. NumPy takes several times as long.
#include "bindings.h"

#include <map>

#include "widelane/gnss/measuring/measures.h"

namespace widelane {
namespace {
using namespace gnss;

Records to_records(const py::array& array) {
  return {memory<const Record>(array, 0), size_t(array.size())};
}

// Consecutive periods of one satellite within one batch.
struct Stretch {
  Records records;
  size_t batch;

  bool is_followed_by(const Record& next) const {
    return next.prn == records.last().prn && next.period == records.last().period + 1;
  }
};

// Each satellite's stretches in the order of the batches, by PRN.
std::map<int, std::vector<Stretch>> stretches_of(const std::vector<py::array>& batches) {
  std::map<int, std::vector<Stretch>> stretches;
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    Stretch* open = nullptr;
    for (const Record& record : to_records(batches[batch])) {
      if (open && open->is_followed_by(record)) {
        ++open->records.count;
      } else {
        open = &stretches[record.prn].emplace_back(Stretch{{&record, 1}, batch});
      }
    }
  }
  return stretches;
}

// The records of some batches as runs of one satellite's consecutive periods, in order of PRN.
std::vector<py::array> unbroken_runs(const std::vector<py::array>& batches) {
  std::vector<py::array> runs;
  for (const auto& [prn, own] : stretches_of(batches)) {
    for (size_t first = 0, end; first < own.size(); first = end) {
      size_t count = own[first].records.count;
      for (end = first + 1;
           end < own.size() && own[end - 1].is_followed_by(*own[end].records.first); ++end) {
        count += own[end].records.count;
      }
      py::array_t<Record> run(count);
      Record* out = run.mutable_data();
      for (size_t i = first; i < end; ++i)
        out = std::copy_n(own[i].records.first, own[i].records.count, out);
      runs.push_back(run);
    }
  }
  return runs;
}

// Consecutive records, and each element's sums in those periods.
struct Periods {
  Records records;
  const Complex64* sums;
};

// As arrays [record] and [record][element][lag].
py::tuple copy_periods(const std::vector<Periods>& parts, py::ssize_t elements) {
  py::ssize_t count = 0;
  for (const Periods& part : parts) count += part.records.count;
  py::array_t<Record> records(count);
  py::array_t<Complex64> sums({count, elements, py::ssize_t(kLags)});
  Record* record = records.mutable_data();
  Complex64* sum = sums.mutable_data();
  for (const Periods& part : parts) {
    record = std::copy_n(part.records.first, part.records.count, record);
    sum = std::copy_n(part.sums, part.records.count * elements * kLags, sum);
  }
  return py::make_tuple(records, sums);
}

// What some slots have written to records [slot][capacity] and sums [slot][capacity][element][lag].
py::tuple written_periods(const py::array& channels, const std::vector<size_t>& slots,
                          const py::array& records, const py::array& sums) {
  const size_t count = channels.size(), capacity = records.shape(1), elements = sums.shape(2);
  const Channel* channel = memory<const Channel>(channels, count);
  const Record* record = memory<const Record>(records, count * capacity);
  const Complex64* sum = memory<const Complex64>(sums, count * capacity * elements * kLags);
  std::vector<Periods> parts;
  for (const size_t slot : slots) {
    require(slot < count && size_t(channel[slot].records) <= capacity, "no such records");
    const size_t first = slot * capacity, written = channel[slot].records;
    parts.push_back({{record + first, written}, sum + first * elements * kLags});
  }
  return copy_periods(parts, elements);
}

// The last `count` locked periods from `first_sample` on, of each satellite where they are
// unbroken.
py::tuple last_periods(const std::vector<py::array>& batches, const std::vector<py::array>& sums,
                       double first_sample, size_t count) {
  require(!sums.empty() && sums.size() == batches.size() && count > 0, "there are no periods");
  const size_t elements = sums[0].shape(1), width = elements * kLags;
  std::vector<Periods> parts;
  for (const auto& [prn, own] : stretches_of(batches)) {
    std::vector<Periods> found;  // the latest first
    size_t missing = count;
    for (auto stretch = own.rbegin(); missing && stretch != own.rend(); ++stretch) {
      const Records all = to_records(batches[stretch->batch]);
      const Complex64* sum = memory<const Complex64>(sums[stretch->batch], all.count * width);
      const Record *start = stretch->records.first_from(ceil(first_sample)),
                   *end = stretch->records.end();
      while (found.empty() && end > start && !end[-1].locked) --end;
      const size_t taken = std::min<size_t>(end - start, missing);
      if (!taken) continue;
      const Records part{end - taken, taken};
      const bool follows = found.empty() || stretch->is_followed_by(*found.back().records.first);
      if (!follows ||
          !std::all_of(part.begin(), part.end(), [](auto& each) { return each.locked; }))
        break;
      found.push_back({part, sum + (part.first - all.first) * width});
      missing -= taken;
    }
    if (!missing) parts.insert(parts.end(), found.rbegin(), found.rend());
  }
  return copy_periods(parts, elements);
}

void bind_records(py::module_& module) {
  module.def("unbroken_runs", unbroken_runs);
  module.def("written_periods", written_periods);
  module.def("last_periods", last_periods);
  module.def("count_before", [](const py::array& run, Int64 sample) {
    const Records records = to_records(run);
    return records.first_from(sample) - records.first;
  });
}

}  // namespace
}  // namespace widelane
