// A decoder for any Reed-Solomon code over GF(256).
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace widelane::fec {

class ReedSolomon {
 public:
  static constexpr int kLongest = 255;  // bytes in a word, and the order of the field's group
  static constexpr int kFailed = -1;

  // `powers` are those of the element whose powers from `first_root` on are the code's roots.
  ReedSolomon(const std::array<uint8_t, kLongest>& powers, int parity_bytes, int first_root);

  // Corrects a word in place, which may be shortened and has its highest power first. Returns the
  // number of wrong bytes, or kFailed and leaves it as it was.
  int correct(uint8_t* word, int length) const;

 private:
  using Polynomial = std::array<uint8_t, kLongest + 1>;  // with the lowest power first

  uint8_t power(int exponent) const { return powers_[(exponent % kLongest + kLongest) % kLongest]; }
  uint8_t times(uint8_t a, uint8_t b) const { return a && b ? power(logs_[a] + logs_[b]) : 0; }
  uint8_t over(uint8_t a, uint8_t b) const { return a ? power(logs_[a] - logs_[b]) : 0; }
  uint8_t value_at(const Polynomial& polynomial, int terms, uint8_t x) const;
  int find_locator(const Polynomial& syndromes, Polynomial& locator) const;

  std::array<uint8_t, kLongest> powers_;
  std::array<uint8_t, kLongest + 1> logs_{};
  std::vector<std::array<uint8_t, kLongest + 1>> times_root_;  // [root][byte]
  int parity_bytes_, first_root_;
};

}  // namespace widelane::fec
