id: widelane_correlator_bank
label: Correlator Bank
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: sample_type
  label: Input Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: elements
  label: Elements
  dtype: int
  default: '4'
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: samp_rate
- id: signal
  label: Signals
  dtype: enum
  default: auto
  options: [auto, l1ca, e1, b1c, 'l1ca,e1', 'l5,e5a', l5, e5a]
  option_labels: [All of L1, L1 C/A, E1, B1C, L1 C/A and E1, L5 and E5a, L5, E5a]
- id: taps
  label: Taps
  dtype: int
  default: '0'
- id: blanking
  label: Pulse Blanking
  dtype: enum
  default: None
  options: [None, 'True', 'False']
  option_labels: [Automatic, 'Yes', 'No']
  hide: part
- id: beamformer
  label: Beamformer
  dtype: enum
  default: mvdr
  options: [mvdr, applebaum, power-inversion, 'none']
  option_labels: [MVDR, Applebaum, Power inversion, None (first element)]
- id: pll_bandwidth_hz
  label: PLL Bandwidth (Hz)
  dtype: real
  default: '18'
  hide: part
- id: dll_bandwidth_hz
  label: DLL Bandwidth (Hz)
  dtype: real
  default: '0.5'
  hide: part
- id: report_interval_s
  label: Report Every (s)
  dtype: real
  default: '0.5'
  hide: part
- id: device
  label: Device
  dtype: enum
  default: auto
  options: [auto, cpu, cuda]
  option_labels: [Automatic, CPU, GPU (CUDA)]
  hide: part
- id: threads
  label: CPU Threads
  dtype: int
  default: '1'
  hide: part

inputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ elements }
- domain: message
  id: channels
  optional: false
- domain: message
  id: weights
  optional: true

outputs:
- domain: message
  id: correlations
  optional: true
- domain: message
  id: steering
  optional: true
- domain: message
  id: status
  optional: true
- domain: message
  id: jammers
  optional: true

asserts:
- ${ 1 <= elements <= 24 }
- ${ 2e6 <= rate_hz <= 100e6 }
- ${ signal not in ("l5", "e5a", "l5,e5a") or rate_hz >= 12.276e6 }
- ${ "e1" not in signal and "b1c" not in signal or rate_hz >= 4e6 }
- ${ 0 <= taps <= 15 and elements * taps <= 128 }
- ${ 1 <= pll_bandwidth_hz <= 100 }
- ${ 0.01 <= dll_bandwidth_hz <= 20 }
- ${ 1 <= threads <= 256 }
- ${ 0.01 <= report_interval_s <= 10 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.correlator_bank(
        sample_type="${sample_type}",
        elements=${elements},
        rate_hz=${rate_hz},
        signal="${signal}",
        taps=${taps},
        blanking=${blanking},
        beamformer="${beamformer}",
        pll_bandwidth_hz=${pll_bandwidth_hz},
        dll_bandwidth_hz=${dll_bandwidth_hz},
        report_interval_s=${report_interval_s},
        device="${device}",
        threads=${threads},
    )
  callbacks:
  - set_beamformer("${beamformer}")
  - set_pll_bandwidth_hz(${pll_bandwidth_hz})
  - set_dll_bandwidth_hz(${dll_bandwidth_hz})

documentation: |-
  Tracks up to 64 satellites: early, prompt and late on every element and beam, with steering
  vectors, weights and loops updated each code period. It drops a satellite after 2 s without
  lock. A message applies at the sample it names or, if late, on arrival, so a flowgraph joined by
  messages is not exactly repeatable.

  Input:
    One stream for each element, sampled together, with the carrier at 0 Hz.
    channels: a dict with action (add, drop or adapt), prn and system, as from GPS Acquisition. An
      add is ignored while that satellite is locked.
    weights: overrides the weights of the PRNs in ids, or of all, until an adapt. In ids, 300 is
      added for Galileo and 400 for BeiDou.

  Output:
    correlations: a PDU with the records of all channels, for GPS Navigation.
    steering: a dict with sample, elements, ids (the PRNs) and vectors.
    status: a dict with sample, time_s, satellites, jammers and clipped.
    jammers: with each status, a dict with jammers (jn_db, and a direction if known),
      spoofers and spoofed_prns.

  Parameters:
    Elements: From 1 to 24.
    Sample Rate (Hz): From 2 to 100 Msps. E1 and B1C need 4 or more, and L5 and E5a 12.276.
    Signals: L1 C/A and L5 are those of GPS and QZSS, E1 and E5a Galileo's, and B1C BeiDou's.
    Taps: Of the space-time filter, which nulls wideband jammers when the channels differ in delay.
      With 0 it, the blanker and excision are switched on when they help. With 1 none is.
    Pulse Blanking: Silences pulses that stand 6 dB over the rest of their millisecond.
    Beamformer: MVDR forms a beam for each satellite and nulls jammers. Applebaum iterates towards
      the same weights. Power inversion only nulls.
    PLL Bandwidth (Hz): In calm. The loops widen and narrow from there by themselves.
    DLL Bandwidth (Hz): The code loop is aided by the carrier, so it can be narrow.
    Report Every (s): For steering and status.
    Device: Automatic takes the GPU only where it is faster.
    CPU Threads: For the CPU kernels; results do not depend on it.

file_format: 1
