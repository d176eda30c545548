id: widelane_antijam_gps_receiver
label: Anti-Jam GPS Receiver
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
  options: [auto, l1ca, e1, b1c, 'l1ca,e1', 'l5,e5a', l5, e5a,
    'l1ca,l5', 'e1,e5a', 'l1ca,e1,l5,e5a']
  option_labels: [All, L1 C/A, E1, B1C, L1 C/A and E1, L5 and E5a, L5, E5a,
    L1 C/A and L5, E1 and E5a, All but B1C]
- id: l5_rate_hz
  label: L5 Sample Rate (Hz)
  dtype: real
  default: '0'
  hide: ${ 'none' if l5_rate_hz else 'part' }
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
- id: live
  label: Live Radio
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
- id: max_doppler_hz
  label: Max Doppler (Hz)
  dtype: real
  default: '5000'
- id: fix_interval_s
  label: Fix Interval (s)
  dtype: real
  default: '1'
- id: elevation_mask_deg
  label: Elevation Mask (deg)
  dtype: real
  default: '10'
  hide: part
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
- id: start
  label: Start Time (UTC)
  dtype: string
  default: ''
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
- id: positions_m
  label: Element Positions (m)
  dtype: raw
  default: '[]'
  hide: part
  category: Steering
- id: steering_table
  label: Steering Table
  dtype: file_open
  default: ''
  hide: part
  category: Steering
- id: learn_steering
  label: Learn Steering
  dtype: file_save
  default: ''
  hide: part
  category: Steering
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
- id: fixed_position
  label: 'Fixed: Lat, Lon, Height (m)'
  dtype: raw
  default: '[]'
  hide: part
  category: Assistance

inputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ 2 * elements if l5_rate_hz else elements }

outputs:
- domain: message
  id: fix
  optional: true
- domain: message
  id: observations
  optional: true
- domain: message
  id: nmea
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
- ${ l5_rate_hz == 0 or 12.276e6 <= l5_rate_hz <= 100e6 }
- ${ 0 <= taps <= 15 and elements * taps <= 128 }
- ${ len(positions_m) in (0, elements) }
- ${ 0 <= max_doppler_hz <= 100e3 }
- ${ 0.01 <= fix_interval_s <= 3600 }
- ${ -90 <= elevation_mask_deg <= 90 }
- ${ 1 <= pll_bandwidth_hz <= 100 }
- ${ 0.01 <= dll_bandwidth_hz <= 20 }
- ${ 1 <= threads <= 256 }
- ${ len(near) in (0, 3) and len(fixed_position) in (0, 3) }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.antijam_gps_receiver(
        sample_type="${sample_type}",
        elements=${elements},
        rate_hz=${rate_hz},
        signal="${signal}",
        l5_rate_hz=${l5_rate_hz} or None,
        taps=${taps},
        blanking=${blanking},
        beamformer="${beamformer}",
        positions_m=${positions_m},
        steering_table=${steering_table},
        learn_steering=${learn_steering},
        live=${live},
        max_doppler_hz=${max_doppler_hz},
        fix_interval_s=${fix_interval_s},
        elevation_mask_deg=${elevation_mask_deg},
        pll_bandwidth_hz=${pll_bandwidth_hz},
        dll_bandwidth_hz=${dll_bandwidth_hz},
        start=${start},
        navigation_file=${navigation_file},
        near=${near},
        fixed_position=${fixed_position},
        device="${device}",
        threads=${threads},
    )
  callbacks:
  - set_beamformer("${beamformer}")
  - set_max_doppler_hz(${max_doppler_hz})
  - set_elevation_mask_deg(${elevation_mask_deg})
  - set_pll_bandwidth_hz(${pll_bandwidth_hz})
  - set_dll_bandwidth_hz(${dll_bandwidth_hz})

documentation: |-
  A whole GPS, Galileo, BeiDou and QZSS receiver, on one band or two, for an antenna array or one
  antenna. It needs neither geometry nor calibration, and starts cold under jamming. The first fix
  takes 18 to 37 s.

  Input:
    One stream for each element and band, sampled together, with the carrier at 0 Hz. Tracking
      coasts across the gaps that rx_time tags show.

  Output:
    fix: a dict with position, velocity and time.
    observations: a dict with the pseudorange, carrier phase and Doppler of each satellite at each
      epoch, also without a fix.
    nmea: a PDU with the GGA, RMC, GSA, GSV and GST sentences of each fix, or void ones.
    status: twice a second, a dict with sample, time_s, satellites, jammers and clipped.
    jammers: with each status, a dict with jammers (jn_db, and a direction if known),
      spoofers and spoofed_prns.

  Parameters:
    Elements: From 1 to 24.
    Sample Rate (Hz): From 2 to 100 Msps. E1 and B1C need 4 or more, and L5 and E5a 12.276.
    Signals: L1 C/A and L5 are those of GPS and QZSS, E1 and E5a Galileo's, and B1C BeiDou's.
      All takes those that the rates allow.
    L5 Sample Rate (Hz): With it, L5 has inputs of its own after those of L1. The two bands must
      start together or carry rx_time tags. 0 is one band.
    Taps: Of the space-time filter, which nulls wideband jammers when the channels differ in delay.
      With 0 it, the blanker and excision are switched on when they help. With 1 none is.
    Pulse Blanking: Silences pulses that stand 6 dB over the rest of their millisecond.
    Beamformer: MVDR forms a beam for each satellite and nulls jammers. Applebaum iterates towards
      the same weights. Power inversion only nulls.
    Live Radio: Yes searches in the background, so that a radio is never held up. No gives exactly
      repeatable results from a file.
    Max Doppler (Hz): Either side of the carrier, at first. The search widens by itself.
    Fix Interval (s): After the first, fixes fall on its multiples in GPS time.
    Elevation Mask (deg): Lower satellites are tracked but left out of the fix.
    PLL Bandwidth (Hz): In calm. The loops widen and narrow from there by themselves.
    DLL Bandwidth (Hz): The code loop is aided by the carrier, so it can be narrow.
    Start Time (UTC): ISO time of the first sample, if no rx_time tag gives it. It settles
      the GPS week of a recording over 18 years old, and is the reference of clock_bias_s.
    Device: Automatic takes the GPU only where it is faster.
    CPU Threads: For the CPU kernels; results do not depend on it.
    Element Positions (m): A list of (east, north, up). With it the array calibrates itself after
      the first fix, and gives the jammers' directions.
    Steering Table: A learned table, used while it fits. Give Start Time to use it before a fix.
    Learn Steering: A table to create or add to while the sky is clean. It is saved every ten
      minutes and when the flowgraph stops.
    RINEX Navigation File: Spares the wait for ephemerides.
    Near: A rough position, which helps that file.
    Fixed: A surveyed position. Only the time is then solved for, which one satellite gives.

file_format: 1
