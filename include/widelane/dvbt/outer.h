// The outer de-interleaver and Reed-Solomon (204, 188) decoder of EN 300 744 clause 4.3.2.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

using Byte = unsigned char;
constexpr int kPacketBytes = 188, kParityBytes = 16, kCodedBytes = kPacketBytes + kParityBytes;
constexpr int kMostErrors = kParityBytes / 2;
constexpr int kBranches = 12;  // of the interleaver; each delays by one packet more than the last
constexpr int kFieldOrder = 255;  // the non-zero elements of GF(256)
constexpr int kUncorrectable = -1;

// Tables for GF(256). A polynomial of 16 bytes is two words, highest coefficient in the top bits.
struct Field {
  unsigned long long multiples[256][2];  // each byte times the generator without its leading term
  Byte powers[512], logs[256];
};

struct PacketResult {
  short corrected_bits;          // or kUncorrectable
  Byte sync_before, sync_after;  // the packet's first byte, before and after correction
};

WIDELANE_SHARED int times(const Field& field, int a, int b) {
  return a && b ? field.powers[field.logs[a] + field.logs[b]] : 0;
}

WIDELANE_SHARED int over(const Field& field, int a, int b) {
  return a ? field.powers[field.logs[a] + kFieldOrder - field.logs[b]] : 0;
}

// The received word's value at each root of the generator, which is its remainder's value there.
WIDELANE_SHARED void find_syndromes(const Field& field, const unsigned long long* remainder,
                                    Byte* syndromes) {
  for (int i = 0; i < kParityBytes; ++i) {
    int sum = 0;
    for (int j = 0; j < kParityBytes; ++j) {
      const int coefficient = int(remainder[j / 8] >> (56 - j % 8 * 8) & 255);
      sum = times(field, sum, field.powers[i]) ^ coefficient;
    }
    syndromes[i] = Byte(sum);
  }
}

// Berlekamp-Massey. `locator` starts as the polynomial 1, and ends as the one whose roots mark the
// errors. Returns its degree.
WIDELANE_SHARED int find_locator(const Field& field, const Byte* syndromes, Byte* locator) {
  // The locator from before its degree last grew, its discrepancy then, and the steps since.
  Byte previous[kParityBytes + 1] = {1};
  int previous_discrepancy = 1, steps_since = 0;
  int degree = 0;
  for (int i = 0; i < kParityBytes; ++i) {
    ++steps_since;
    int discrepancy = 0;
    for (int j = 0; j <= degree; ++j) discrepancy ^= times(field, locator[j], syndromes[i - j]);
    if (!discrepancy) continue;
    const int factor = over(field, discrepancy, previous_discrepancy);
    const bool grows = 2 * degree <= i;
    for (int j = kParityBytes; j >= 0; --j) {
      const Byte old = locator[j];
      if (j >= steps_since) locator[j] ^= times(field, factor, previous[j - steps_since]);
      if (grows) previous[j] = old;
    }
    if (grows) {
      degree = i + 1 - degree;
      previous_discrepancy = discrepancy;
      steps_since = 0;
    }
  }
  return degree;
}

// Corrects `packet` from its word's remainder. Returns the bits changed, or kUncorrectable.
WIDELANE_SHARED int correct(const Field& field, const unsigned long long* remainder, Byte* packet) {
  Byte syndromes[kParityBytes], locator[kParityBytes + 1] = {1};
  find_syndromes(field, remainder, syndromes);
  const int degree = find_locator(field, syndromes, locator);
  if (degree > kMostErrors) return kUncorrectable;

  // Chien's search tries each byte as a root, and Forney's formula gives the error there.
  Byte places[kMostErrors], errors[kMostErrors];
  int found = 0;
  for (int place = 0; place < kCodedBytes && found < degree; ++place) {
    const int log_x = kFieldOrder - (kCodedBytes - 1 - place);
    const auto term = [&](int coefficient, int exponent) {
      return times(field, coefficient, field.powers[log_x * exponent % kFieldOrder]);
    };
    int even_and_odd[2] = {1, 0};  // the sums of the locator's even and odd terms
    for (int j = 1; j <= degree; ++j) even_and_odd[j % 2] ^= term(locator[j], j);
    if (even_and_odd[0] != even_and_odd[1]) continue;
    const int derivative = even_and_odd[1];  // times x
    if (!derivative) return kUncorrectable;  // a double root
    int evaluator = 0;
    for (int j = 0; j < degree; ++j) {
      int coefficient = 0;
      for (int i = 0; i <= j; ++i) coefficient ^= times(field, locator[i], syndromes[j - i]);
      evaluator ^= term(coefficient, j);
    }
    places[found] = Byte(place);
    errors[found] = Byte(over(field, evaluator, derivative));
    ++found;
  }
  if (found < degree) return kUncorrectable;

  int bits = 0;
  for (int i = 0; i < found; ++i) {
    if (places[i] < kPacketBytes) packet[places[i]] ^= errors[i];
    for (int error = errors[i]; error; error &= error - 1) ++bits;
  }
  return bits;
}

// De-interleaves and corrects the packet whose sync byte starts `shift` bits into `stream`. It
// reads kBranches * kCodedBytes + 1 bytes.
//
// The packet is encoded again as it is gathered. Usually that gives the parity that was received,
// and there is no more to do.
WIDELANE_SHARED PacketResult decode_packet(const Field& field, const Byte* stream, int shift,
                                           Byte* packet) {
  unsigned long long high = 0, low = 0;  // the encoder's register
  unsigned long long parity[2] = {};
  for (int group = 0; group < kCodedBytes; group += kBranches) {
    for (int branch = 0; branch < kBranches; ++branch) {
      const int i = group + branch;
      const Byte* from = stream + i + branch * kCodedBytes;
      const Byte value = Byte((from[0] << 8 | from[1]) >> (8 - shift));
      if (i < kPacketBytes) {
        packet[i] = value;
        const unsigned long long* multiple = field.multiples[high >> 56 ^ value];
        high = (high << 8 | low >> 56) ^ multiple[0];
        low = low << 8 ^ multiple[1];
      } else {
        parity[0] = parity[0] << 8 | parity[1] >> 56;
        parity[1] = parity[1] << 8 | value;
      }
    }
  }
  const unsigned long long remainder[2] = {high ^ parity[0], low ^ parity[1]};
  const Byte sync_before = packet[0];
  const bool has_errors = (remainder[0] | remainder[1]) != 0;
  const int bits = has_errors ? correct(field, remainder, packet) : 0;
  return {short(bits), sync_before, packet[0]};
}

}  // namespace widelane::dvbt
