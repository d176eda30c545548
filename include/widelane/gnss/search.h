// The acquisition's loops on the CPU: its transforms, and the fit of a found satellite's carrier.
#pragma once

#include "widelane/dsp/fft.h"

namespace widelane::gnss {

// The spectra of code periods at one Doppler.
struct SpectraJob {
  const Complex64* cells;  // [row][period][cell]
  int rows, periods;
  double cycles;       // that the carrier turns in a period, which are taken out within each
  double code_gain;    // the share of a period that the code gains in each, which is taken out too
  Complex64* spectra;  // [row][period][frequency]
};

void form_spectra(const dsp::Fft& fft, const SpectraJob& job);

// The power of some codes' circular correlations, summed over rows.
struct PowerJob {
  const Complex64* spectra;  // [row][frequency]
  const Complex64* codes;    // [code][frequency]: their conjugate spectra
  int rows, code_count;
  float* power;  // [code][code_pitch], with a row's lags first; it is added to
  size_t code_pitch;
};

void add_power(const dsp::Fft& fft, const PowerJob& job);

// Finds the carrier and the data bits that best explain one prompt for each of `periods`. Returns
// the carrier's frequency in cycles a period, and sets each period's sign to +1 or -1.
double fit_carrier(const Complex128* prompts, int periods, int periods_per_bit, double* signs);

}  // namespace widelane::gnss
