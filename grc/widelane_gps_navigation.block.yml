id: widelane_gps_navigation
label: GPS Navigation
category: '[Widelane]/GPS'
flags: [python]

parameters:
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
- id: fix_interval_s
  label: Fix Interval (s)
  dtype: real
  default: '1'
- id: elevation_mask_deg
  label: Elevation Mask (deg)
  dtype: real
  default: '10'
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
- domain: message
  id: correlations
  optional: false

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

asserts:
- ${ 2e6 <= rate_hz <= 100e6 }
- ${ signal not in ("l5", "e5a", "l5,e5a") or rate_hz >= 12.276e6 }
- ${ "e1" not in signal and "b1c" not in signal or rate_hz >= 4e6 }
- ${ l5_rate_hz == 0 or 12.276e6 <= l5_rate_hz <= 100e6 }
- ${ 0.01 <= fix_interval_s <= 3600 }
- ${ -90 <= elevation_mask_deg <= 90 }
- ${ len(near) in (0, 3) and len(fixed_position) in (0, 3) }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.gps_navigation(
        rate_hz=${rate_hz},
        signal="${signal}",
        l5_rate_hz=${l5_rate_hz} or None,
        fix_interval_s=${fix_interval_s},
        elevation_mask_deg=${elevation_mask_deg},
        start=${start},
        navigation_file=${navigation_file},
        near=${near},
        fixed_position=${fixed_position},
    )
  callbacks:
  - set_elevation_mask_deg(${elevation_mask_deg})

documentation: |-
  Decodes the navigation message and solves for position, velocity and time. The first fix takes
  18 to 37 s.

  Input:
    correlations: from the Correlator Bank.

  Output:
    fix: a dict with position, velocity and time.
    observations: a dict with the pseudorange, carrier phase and Doppler of each satellite at each
      epoch, also without a fix.
    nmea: a PDU with the GGA, RMC, GSA, GSV and GST sentences of each fix, or void ones.

  Parameters:
    Sample Rate (Hz): From 2 to 100 Msps. E1 and B1C need 4 or more, and L5 and E5a 12.276.
    Signals: L1 C/A and L5 are those of GPS and QZSS, E1 and E5a Galileo's, and B1C BeiDou's.
      All takes those that the rates allow.
    L5 Sample Rate (Hz): That of a second Correlator Bank, for L5, on the same port. The two
      must start together. 0 is one band.
    Fix Interval (s): After the first, fixes fall on its multiples in GPS time.
    Elevation Mask (deg): Lower satellites are tracked but left out of the fix.
    Start Time (UTC): ISO time of the first sample, if no rx_time tag gives it. It settles
      the GPS week of a recording over 18 years old, and is the reference of clock_bias_s.
    RINEX Navigation File: Spares the wait for ephemerides.
    Near: A rough position, which helps that file.
    Fixed: A surveyed position. Only the time is then solved for, which one satellite gives.

file_format: 1
