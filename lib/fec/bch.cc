#include "widelane/fec/bch.h"

namespace widelane {
namespace {

using Register = std::array<uint64_t, 3>;
constexpr int kStepBytes = 4;

Register shifted(Register a, int bits) {
  return {a[0] << bits | a[1] >> (64 - bits), a[1] << bits | a[2] >> (64 - bits), a[2] << bits};
}
Register sum(Register a, Register b) { return {a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2]}; }
uint8_t byte_of(Register a, int at) { return a[at / 8] >> (56 - 8 * (at % 8)); }

}  // namespace

Bch::Bch(int polynomial, int errors, const std::vector<uint8_t>& generator)
    : errors_(errors), parity_bytes_(generator.size()), tables_(kStepBytes) {
  order_ = (1 << (31 - __builtin_clz(polynomial))) - 1;
  powers_.resize(2 * order_), logs_.resize(order_ + 1);
  for (int log = 0, power = 1; log < order_; ++log) {
    powers_[log] = powers_[log + order_] = power, logs_[power] = log;
    power <<= 1;
    if (power > order_) power ^= polynomial;
  }
  Register taps{};
  for (int at = 0; at < parity_bytes_; ++at) {
    taps[at / 8] |= uint64_t(generator[at]) << (56 - 8 * (at % 8));
  }
  for (int byte = 0; byte < 256; ++byte) {
    Register state{uint64_t(byte) << 56, 0, 0};
    for (auto& table : tables_) {
      for (int bit = 0; bit < 8; ++bit) {
        state = state[0] >> 63 ? sum(shifted(state, 1), taps) : shifted(state, 1);
      }
      table[byte] = state;
    }
  }
}

Bch::Register Bch::parity_of(const uint8_t* message, int bytes) const {
  Register state{};
  int at = 0;
  for (; at + kStepBytes <= bytes; at += kStepBytes) {
    Register next = shifted(state, 8 * kStepBytes);
    for (int n = 0; n < kStepBytes; ++n) {
      next = sum(next, tables_[kStepBytes - 1 - n][byte_of(state, n) ^ message[at + n]]);
    }
    state = next;
  }
  for (; at < bytes; ++at) {
    state = sum(shifted(state, 8), tables_[0][byte_of(state, 0) ^ message[at]]);
  }
  return state;
}

void Bch::encode(uint8_t* word, int bytes) const {
  const Register parity = parity_of(word, bytes - parity_bytes_);
  for (int at = 0; at < parity_bytes_; ++at) word[bytes - parity_bytes_ + at] = byte_of(parity, at);
}

// Berlekamp and Massey's method. The result has one more term than there are errors.
std::vector<int> Bch::locator(const std::vector<int>& syndromes) const {
  std::vector<int> best(syndromes.size() + 1), earlier(best.size());
  best[0] = earlier[0] = 1;
  int length = 0, earlier_miss = 1;
  for (int n = 0; n < int(syndromes.size()); ++n) {
    earlier.insert(earlier.begin(), 0);
    int miss = 0;
    for (int i = 0; i <= length; ++i) miss ^= times(best[i], syndromes[n - i]);
    if (!miss) continue;
    const int ratio = times(miss, powers_[order_ - logs_[earlier_miss]]);
    const std::vector<int> before = best;
    for (std::size_t i = 0; i < best.size(); ++i) best[i] ^= times(ratio, earlier[i]);
    if (2 * length <= n) length = n + 1 - length, earlier = before, earlier_miss = miss;
  }
  best.resize(length + 1);
  return best;
}

int Bch::correct(uint8_t* word, int bytes) const {
  const Register parity = parity_of(word, bytes - parity_bytes_);
  std::vector<int> syndromes(2 * errors_);
  bool is_right = true;
  for (int at = 0; at < parity_bytes_; ++at) {
    const int wrong = byte_of(parity, at) ^ word[bytes - parity_bytes_ + at];
    for (int bit = 0; wrong >> bit; ++bit) {
      if (!(wrong >> bit & 1)) continue;
      is_right = false;
      const int power = 8 * (parity_bytes_ - 1 - at) + bit;
      for (int n = 0; n < 2 * errors_; ++n) syndromes[n] ^= powers_[power * (n + 1) % order_];
    }
  }
  if (is_right) return 0;
  const std::vector<int> terms = locator(syndromes);
  const int errors = terms.size() - 1;
  if (errors > errors_) return -1;
  // Chien's search: at each power of the word, term i has been divided by alpha^i once more.
  std::vector<int> logs, steps, found;
  for (int i = 1; i <= errors; ++i) {
    if (terms[i]) logs.push_back(logs_[terms[i]]), steps.push_back(i);
  }
  for (int power = 0; power < 8 * bytes; ++power) {
    int value = 1;
    for (std::size_t i = 0; i < logs.size(); ++i) {
      value ^= powers_[logs[i]];
      logs[i] += logs[i] < steps[i] ? order_ - steps[i] : -steps[i];
    }
    if (!value) found.push_back(power);
  }
  if (int(found.size()) != errors) return -1;
  for (const int power : found) word[bytes - 1 - power / 8] ^= 1 << power % 8;
  return errors;
}

}  // namespace widelane
