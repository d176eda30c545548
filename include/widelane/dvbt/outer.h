// The outer de-interleaver and Reed-Solomon (204, 188) decoder of EN 300 744 clause 4.3.2.
#pragma once

#include "widelane/portable.h"

namespace widelane::dvbt {

using Byte = unsigned char;
constexpr int kPacket = 188, kParity = 16, kCoded = kPacket + kParity, kBranches = 12;

struct Field {
  // Each byte times the generator without its leading term, highest coefficient in the top bits.
  unsigned long long multiples[256][2];
  Byte powers[512], logs[256];
};

struct Verdict {
  short corrected_bits;  // or -1 if the packet is beyond repair
  Byte sync_before, sync_after;
};

WIDELANE_SHARED int times(const Field& field, int a, int b) {
  return a && b ? field.powers[field.logs[a] + field.logs[b]] : 0;
}

WIDELANE_SHARED int over(const Field& field, int a, int b) {
  return a ? field.powers[field.logs[a] + 255 - field.logs[b]] : 0;
}

// Berlekamp-Massey, Chien and Forney, from the word's remainder. Returns the bits changed, or -1.
WIDELANE_SHARED int correct(const Field& field, const unsigned long long* remainder, Byte* packet) {
  Byte syndromes[kParity], locator[kParity + 1] = {1}, previous[kParity + 1] = {1};
  for (int i = 0; i < kParity; ++i) {
    int sum = 0;
    for (int j = 0; j < kParity; ++j) {
      sum = times(field, sum, field.powers[i]) ^ (remainder[j / 8] >> (56 - j % 8 * 8) & 255);
    }
    syndromes[i] = Byte(sum);
  }
  int degree = 0;
  for (int i = 0, gap = 1, last = 1; i < kParity; ++i, ++gap) {
    int discrepancy = 0;
    for (int j = 0; j <= degree; ++j) discrepancy ^= times(field, locator[j], syndromes[i - j]);
    if (!discrepancy) continue;
    const int factor = over(field, discrepancy, last);
    const bool grows = 2 * degree <= i;
    for (int j = kParity; j >= 0; --j) {
      const Byte old = locator[j];
      if (j >= gap) locator[j] ^= times(field, factor, previous[j - gap]);
      if (grows) previous[j] = old;
    }
    if (grows) degree = i + 1 - degree, last = discrepancy, gap = 0;
  }
  if (degree > kParity / 2) return -1;

  Byte places[kParity / 2], errors[kParity / 2];
  int found = 0;
  for (int place = 0; place < kCoded && found < degree; ++place) {
    const int exponent = 255 - (kCoded - 1 - place);
    const auto term = [&](int coefficient, int j) {
      return times(field, coefficient, field.powers[exponent * j % 255]);
    };
    int parts[2] = {1, 0}, evaluator = 0;
    for (int j = 1; j <= degree; ++j) parts[j % 2] ^= term(locator[j], j);
    if (parts[0] != parts[1]) continue;
    if (!parts[1]) return -1;
    for (int j = 0; j < degree; ++j) {
      int coefficient = 0;
      for (int i = 0; i <= j; ++i) coefficient ^= times(field, locator[i], syndromes[j - i]);
      evaluator ^= term(coefficient, j);
    }
    places[found] = Byte(place), errors[found++] = Byte(over(field, evaluator, parts[1]));
  }
  if (found < degree) return -1;
  int bits = 0;
  for (int i = 0; i < found; ++i) {
    if (places[i] < kPacket) packet[places[i]] ^= errors[i];
    for (int error = errors[i]; error; error &= error - 1) ++bits;
  }
  return bits;
}

// The packet whose sync byte starts `shift` bits into `stream`. It reads 12 x 204 + 1 bytes.
WIDELANE_SHARED Verdict decode_packet(const Field& field, const Byte* stream, int shift,
                                      Byte* packet) {
  unsigned long long high = 0, low = 0, parity[2] = {};
  for (int group = 0; group < kCoded; group += kBranches) {
    for (int branch = 0; branch < kBranches; ++branch) {
      const int i = group + branch;
      const Byte* from = stream + i + branch * kCoded;
      const Byte value = Byte((from[0] << 8 | from[1]) >> (8 - shift));
      if (i < kPacket) {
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
  const Byte before = packet[0];
  const int bits = remainder[0] | remainder[1] ? correct(field, remainder, packet) : 0;
  return {short(bits), before, packet[0]};
}

}  // namespace widelane::dvbt
