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
  label: Signal
  dtype: enum
  default: l1ca
  options: [l1ca, l5]
  option_labels: [L1 C/A, L5]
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
- ${ signal != "l5" or rate_hz >= 12.276e6 }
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
    Sample Rate (Hz): From 2 to 100 Msps; L5 needs 12.276 or more.
    Fix Interval (s): After the first, fixes fall on its multiples in GPS time.
    Elevation Mask (deg): Lower satellites are tracked but left out of the fix.
    Start Time (UTC): ISO time of the first sample, if no rx_time tag gives it. It settles
      the GPS week of a recording over 18 years old, and is the reference of clock_bias_s.
    RINEX Navigation File: Spares the wait for ephemerides.
    Near: A rough position, which helps that file.
    Fixed: A surveyed position. Only the time is then solved for, which one satellite gives.

file_format: 1
