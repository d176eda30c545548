// DVB's binary BCH codes, which mend the few bits that LDPC decoding may leave wrong.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace widelane {

// Words are whole bytes, with the highest power first.
class Bch {
 public:
  // `polynomial` is that of the field, of up to 16 bits. `generator` has the lower coefficients of
  // the generator, from the highest, as the parity's bytes.
  Bch(int polynomial, int errors, const std::vector<uint8_t>& generator);

  int parity_bytes() const { return parity_bytes_; }
  // Fills in the last bytes of a word.
  void encode(uint8_t* word, int bytes) const;
  // Returns the bits that it changed, or -1 if the word is beyond repair and so left as it was.
  int correct(uint8_t* word, int bytes) const;

 private:
  using Register = std::array<uint64_t, 3>;  // with its highest bit first, and zeros after its last

  Register parity_of(const uint8_t* message, int bytes) const;
  int times(int a, int b) const { return a && b ? powers_[logs_[a] + logs_[b]] : 0; }
  std::vector<int> locator(const std::vector<int>& syndromes) const;

  int errors_, parity_bytes_, order_;
  std::vector<uint16_t> powers_, logs_;
  std::vector<std::array<Register, 256>> tables_;  // for a byte that so many more follow
};

}  // namespace widelane
