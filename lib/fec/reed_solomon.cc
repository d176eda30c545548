// The syndromes give the errors' locator by Berlekamp and Massey's method. Its roots are their
// places, and Forney's formula gives their values.
#include "widelane/fec/reed_solomon.h"

namespace widelane::fec {

ReedSolomon::ReedSolomon(const std::array<uint8_t, kLongest>& powers, int parity_bytes,
                         int first_root)
    : powers_(powers),
      times_root_(parity_bytes),
      parity_bytes_(parity_bytes),
      first_root_(first_root) {
  for (int n = 0; n < kLongest; ++n) logs_[powers[n]] = n;
  for (int root = 0; root < parity_bytes; ++root) {
    for (int byte = 0; byte <= kLongest; ++byte) {
      times_root_[root][byte] = times(byte, power(first_root + root));
    }
  }
}

uint8_t ReedSolomon::value_at(const Polynomial& polynomial, int terms, uint8_t x) const {
  uint8_t value = 0;
  for (int n = terms - 1; n >= 0; --n) value = times(value, x) ^ polynomial[n];
  return value;
}

// Returns the length of the shortest recurrence that gives the syndromes.
int ReedSolomon::find_locator(const Polynomial& syndromes, Polynomial& locator) const {
  locator = {1};
  Polynomial before = locator;  // as it was when the length last grew
  uint8_t miss_before = 1;
  int length = 0, steps_since = 1;
  for (int step = 0; step < parity_bytes_; ++step, ++steps_since) {
    uint8_t miss = 0;
    for (int n = 0; n <= length; ++n) miss ^= times(locator[n], syndromes[step - n]);
    if (!miss) continue;
    const Polynomial present = locator;
    const uint8_t factor = over(miss, miss_before);
    for (int n = steps_since; n <= parity_bytes_; ++n) {
      locator[n] ^= times(factor, before[n - steps_since]);
    }
    if (2 * length <= step) {
      length = step + 1 - length;
      before = present;
      miss_before = miss;
      steps_since = 0;
    }
  }
  return length;
}

int ReedSolomon::correct(uint8_t* word, int length) const {
  Polynomial syndromes{};
  for (int i = 0; i < length; ++i) {
    for (int root = 0; root < parity_bytes_; ++root) {
      syndromes[root] = times_root_[root][syndromes[root]] ^ word[i];
    }
  }
  Polynomial locator, evaluator{}, derivative{};
  const int errors = find_locator(syndromes, locator);
  if (errors == 0) return 0;
  if (2 * errors > parity_bytes_) return kFailed;
  for (int n = 0; n < errors; ++n) {
    for (int k = 0; k <= n; ++k) evaluator[n] ^= times(locator[k], syndromes[n - k]);
    derivative[n] = n % 2 ? 0 : locator[n + 1];
  }

  Polynomial corrections{};
  int found = 0;
  for (int place = 0; place < length; ++place) {  // counted from the word's end
    const uint8_t x = power(-place);
    if (value_at(locator, errors + 1, x)) continue;
    const uint8_t slope = value_at(derivative, errors, x);
    if (!slope) return kFailed;
    const uint8_t ratio = over(value_at(evaluator, errors, x), slope);
    corrections[length - 1 - place] = times(ratio, power(place * (1 - first_root_)));
    ++found;
  }
  if (found != errors) return kFailed;
  for (int i = 0; i < length; ++i) word[i] ^= corrections[i];
  return errors;
}

}  // namespace widelane::fec
