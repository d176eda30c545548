id: widelane_gps_array_simulator
label: GPS Array Simulator
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: sample_type
  label: Output Type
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
  default: l1ca
  options: [auto, l1ca, e1, b1c, 'l1ca,e1', 'l5,e5a', l5, e5a]
  option_labels: [All of L1, L1 C/A, E1, B1C, L1 C/A and E1, L5 and E5a, L5, E5a]
- id: position
  label: 'Lat, Lon, Height (m)'
  dtype: real_vector
  default: '[37.4275, -122.1697, 30]'
- id: duration_s
  label: Duration (s)
  dtype: real
  default: '0'
- id: jammers
  label: Jammers
  dtype: raw
  default: '[]'
- id: spoofers
  label: Spoofers
  dtype: raw
  default: '[]'
  hide: part
- id: cn0_dbhz
  label: C/N0 (dB-Hz)
  dtype: raw
  default: '45'
- id: positions_m
  label: Element Positions (m)
  dtype: raw
  default: '[]'
  hide: part
- id: start
  label: Start Time (UTC)
  dtype: string
  default: ''
  hide: part
- id: navigation_file
  label: RINEX Navigation File
  dtype: file_open
  default: ''
  hide: part
- id: scenario_file
  label: Scenario File
  dtype: file_open
  default: ''
  hide: part
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: device
  label: Device
  dtype: enum
  default: auto
  options: [auto, cpu, cuda]
  option_labels: [Automatic, CPU, GPU (CUDA)]
  hide: part
- id: gain_errors_db
  label: Gain Errors (dB)
  dtype: raw
  default: '0'
  hide: part
  category: Errors
- id: phase_errors_deg
  label: Phase Errors (deg)
  dtype: raw
  default: '0'
  hide: part
  category: Errors
- id: delay_errors_s
  label: Delay Errors (s)
  dtype: raw
  default: '0'
  hide: part
  category: Errors
- id: adc_bits
  label: ADC Bits
  dtype: int
  default: '16'
  hide: part
  category: Errors
- id: noise_counts
  label: Noise (ADC steps)
  dtype: real
  default: '0'
  hide: part
  category: Errors

outputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ elements }

asserts:
- ${ 1 <= elements <= 24 }
- ${ 2e6 <= rate_hz <= 100e6 }
- ${ signal not in ("l5", "e5a", "l5,e5a") or rate_hz >= 12.276e6 }
- ${ "e1" not in signal and "b1c" not in signal or rate_hz >= 4e6 }
- ${ len(position) == 3 and -90 <= position[0] <= 90 }
- ${ 0 <= duration_s <= 1e9 }
- ${ len(positions_m) in (0, elements) }
- ${ 2 <= adc_bits <= 16 }
- ${ noise_counts == 0 or 0.01 <= noise_counts <= 1e6 }
- ${ 0 <= seed <= 2**63 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.gps_array_simulator(
        sample_type="${sample_type}",
        elements=${elements},
        rate_hz=${rate_hz},
        signal="${signal}",
        position=${position},
        duration_s=${duration_s},
        jammers=${jammers},
        spoofers=${spoofers},
        cn0_dbhz=${cn0_dbhz},
        positions_m=${positions_m},
        start=${start},
        navigation_file=${navigation_file},
        scenario_file=${scenario_file},
        seed=${seed},
        device="${device}",
        gain_errors_db=${gain_errors_db},
        phase_errors_deg=${phase_errors_deg},
        delay_errors_s=${delay_errors_s},
        adc_bits=${adc_bits},
        noise_counts=${noise_counts} or None,
    )
  callbacks:
  - set_jammers(${jammers})

documentation: |-
  Makes the signals of one band as an array receives them: true orbits, atmosphere and navigation
  messages, noise, jammers and a clipping converter. It runs as fast as it can.

  Input:
    None.

  Output:
    One stream for each element, at baseband, with rx_time tags as from a USRP.

  Parameters:
    Elements: From 1 to 24.
    Sample Rate (Hz): From 2 to 100 Msps. E1 and B1C need 4 or more, and L5 and E5a 12.276.
    Signals: L1 C/A and L5 are those of GPS and QZSS, E1 and E5a Galileo's, and B1C BeiDou's.
    Duration (s): 0 runs for ever.
    Jammers: A list of (kind, J/S in dB, azimuth, elevation[, start s[, stop s]]), such as
      [('noise', 60, 120, 10, 35)]. Kinds are cw, chirp, wide_chirp, cdma, noise and pulsed. J/S is
      against a 45 dB-Hz satellite.
    Spoofers: A list of (dB over the true signals, azimuth, elevation, metres east, metres north[,
      start s[, drag m/s]]), such as [(6, 200, 10, 2000, 0)].
    C/N0 (dB-Hz): One value, or one for each satellite.
    Element Positions (m): A list of (east, north, up). With none, a ring with half-wavelength
      spacing.
    Start Time (UTC): ISO time of the first sample.
    RINEX Navigation File: With none, 12 satellites of each system are in view at the start.
    Scenario File: TOML with a path or a turn, the radio's faults, moving jammers, echoes, fades
      and gaps.
    Device: Automatic takes the GPU only where it is faster.
    Gain Errors (dB): Like the phase and delay errors, one value for each element.
    Noise (ADC steps): 0 sets the gain so that the first jammers do not clip. Jammers changed
      while running keep that gain.

file_format: 1
