// What a channel's records around an epoch show of its Doppler, its code error and any echo.
#pragma once

#include <algorithm>
#include <optional>

#include "widelane/gnss/channel.h"

namespace widelane::gnss {

// Of consecutive periods of one channel.
struct Records {
  const Record* first;
  size_t count;

  const Record* begin() const { return first; }
  const Record* end() const { return first + count; }
  const Record& last() const { return first[count - 1]; }

  // The first that ends at a sample or later.
  const Record* first_from(Int64 sample) const {
    const auto is_earlier = [=](const Record& record) { return record.sample < sample; };
    return std::partition_point(begin(), end(), is_earlier);
  }
};

// A Doppler, and the deviation of its noise.
struct Doppler {
  double hz, sigma_hz;
};

// The correlation's peak, in chips.
struct Peak {
  double lag;        // of the code loop behind it, as far as that stands out from the noise
  Complex128 shape;  // how sharp it is, and as the imaginary part how twisted
  double sigma;      // of the noise in each of these
};

struct Measures {
  // From two fits of the carrier's phase. The quick one follows a jerk, and is noisier.
  Doppler steady, quick;
  std::optional<Peak> peak;
};

// Nothing if the signal is too weak.
std::optional<Peak> measure_peak(Records records, double peak_slope);

// At an epoch `after_periods` past the end of `recent`, from the locked records on either side of
// it. Nothing if those are too few.
std::optional<Measures> measure_epoch(Records recent, Records ahead, double after_periods,
                                      double period_s, double peak_slope);

}  // namespace widelane::gnss
