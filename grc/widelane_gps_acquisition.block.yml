id: widelane_gps_acquisition
label: GPS Acquisition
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
- id: max_doppler_hz
  label: Max Doppler (Hz)
  dtype: real
  default: '5000'
- id: duration_s
  label: Search Length (s)
  dtype: real
  default: '0'
  hide: part
- id: interval_s
  label: Repeat Every (s)
  dtype: real
  default: '10'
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
- id: navigation_file
  label: RINEX Navigation File
  dtype: file_open
  default: ''
  hide: part
  category: Assistance
- id: near
  label: 'Near: Lat, Lon, Height (m)'
  dtype: raw
  default: '[]'
  hide: part
  category: Assistance
- id: start
  label: Start Time (UTC)
  dtype: string
  default: ''
  hide: part
  category: Assistance

inputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ elements }

outputs:
- domain: message
  id: channels
  optional: true
- domain: message
  id: fix
  optional: true

asserts:
- ${ 1 <= elements <= 24 }
- ${ 2e6 <= rate_hz <= 100e6 }
- ${ signal not in ("l5", "e5a", "l5,e5a") or rate_hz >= 12.276e6 }
- ${ "e1" not in signal and "b1c" not in signal or rate_hz >= 4e6 }
- ${ 0 <= taps <= 15 and elements * taps <= 128 }
- ${ 0 <= max_doppler_hz <= 100e3 }
- ${ 1 <= threads <= 256 }
- ${ duration_s == 0 or 0.001 <= duration_s <= 0.2 }
- ${ 0 <= interval_s <= 1e6 }
- ${ len(near) == (3 if navigation_file else 0) }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.gps_acquisition(
        sample_type="${sample_type}",
        elements=${elements},
        rate_hz=${rate_hz},
        signal="${signal}",
        taps=${taps},
        blanking=${blanking},
        max_doppler_hz=${max_doppler_hz},
        duration_s=${duration_s} or None,
        interval_s=${interval_s},
        navigation_file=${navigation_file},
        near=${near},
        start=${start},
        device="${device}",
        threads=${threads},
    )
  callbacks:
  - set_max_doppler_hz(${max_doppler_hz})
  - set_interval_s(${interval_s})

documentation: |-
  Searches for every satellite on all elements at once, with jammers nulled first. The stream waits
  during a search, so for a radio use the Anti-Jam GPS Receiver.

  Input:
    One stream for each element, sampled together, with the carrier at 0 Hz.

  Output:
    channels: for each satellite found, a dict with action (add), system, prn, signal, sample,
      doppler_hz, code_phase_chips, cn0_dbhz, steering and overlay_phase.
    fix: with assistance, a snapshot fix from each search.

  Parameters:
    Elements: From 1 to 24.
    Sample Rate (Hz): From 2 to 100 Msps. E1 and B1C need 4 or more, and L5 and E5a 12.276.
    Signals: L1 C/A and L5 are those of GPS and QZSS, E1 and E5a Galileo's, and B1C BeiDou's.
    Taps: Of the space-time filter, which nulls wideband jammers when the channels differ in delay.
      With 0 it, the blanker and excision are switched on when they help. With 1 none is.
    Pulse Blanking: Silences pulses that stand 6 dB over the rest of their millisecond.
    Max Doppler (Hz): Either side of the carrier, at first. The search widens by itself.
    Search Length (s): Longer finds weaker satellites. 0 means 20 ms, or 40 ms for one or two
      elements.
    Repeat Every (s): 0 searches once.
    Device: Automatic takes the GPU only where it is faster.
    CPU Threads: For the CPU kernels; results do not depend on it.
    RINEX Navigation File: For snapshot fixes, with the next two.
    Near: A position within 100 km.
    Start Time (UTC): Of the first sample, within a minute, if no rx_time tag gives it.

file_format: 1
