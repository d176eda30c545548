id: widelane_radar_waveform
label: Radar Waveform
category: '[Widelane]/Imaging'
flags: [show_id, python]

parameters:
- id: kind
  label: Kind
  dtype: enum
  default: stepped
  options: [stepped, fmcw, matched, compressed]
  option_labels: [Stepped frequency, FMCW, Pulse for a matched filter, Range-compressed]
- id: first_hz
  label: First Frequency (Hz)
  dtype: real
  default: '5.7e9'
  hide: ${ 'none' if kind in ('stepped', 'fmcw') else 'all' }
- id: step_hz
  label: Frequency Step (Hz)
  dtype: real
  default: '1e6'
  hide: ${ 'none' if kind in ('stepped',) else 'all' }
- id: slope_hz_per_s
  label: Slope (Hz/s)
  dtype: real
  default: '1e11'
  hide: ${ 'none' if kind in ('fmcw',) else 'all' }
- id: carrier_hz
  label: Carrier (Hz)
  dtype: real
  default: '5.8e9'
  hide: ${ 'none' if kind in ('matched', 'compressed') else 'all' }
- id: bandwidth_hz
  label: Bandwidth (Hz)
  dtype: real
  default: '40e6'
  hide: ${ 'none' if kind in ('matched', 'compressed') else 'all' }
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: '50e6'
  hide: ${ 'none' if kind in ('fmcw', 'matched') else 'all' }
- id: replica
  label: Transmitted Pulse
  dtype: complex_vector
  default: '[1, 1, 1, -1, -1, 1, -1]'
  hide: ${ 'none' if kind in ('matched',) else 'all' }
- id: step_m
  label: Bin Spacing (m)
  dtype: real
  default: '1'
  hide: ${ 'none' if kind in ('compressed',) else 'all' }
- id: nearest_m
  label: Nearest Range (m)
  dtype: real
  default: '0'

value: >-
  ${ widelane.radar_waveform(kind=kind, first_hz=first_hz, step_hz=step_hz,
  slope_hz_per_s=slope_hz_per_s, carrier_hz=carrier_hz, bandwidth_hz=bandwidth_hz,
  rate_hz=rate_hz, replica=replica, step_m=step_m, nearest_m=nearest_m) }

# A value that the kind does not have may be left at 0.
asserts:
- ${ first_hz == 0 or 1e-3 <= first_hz <= 1e15 }
- ${ carrier_hz == 0 or 1e-3 <= carrier_hz <= 1e15 }
- ${ rate_hz == 0 or 1e-3 <= rate_hz <= 1e15 }
- ${ abs(step_hz) <= 1e15 }
- ${ abs(slope_hz_per_s) <= 1e20 }
- ${ 0 <= bandwidth_hz <= 1e15 }
- ${ kind != 'matched' or 0 < bandwidth_hz <= rate_hz }
- ${ step_m == 0 or 1e-9 <= step_m <= 1e9 }
- ${ -1e9 <= nearest_m <= 1e9 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  var_make: |-
    self.${id} = ${id} = widelane.radar_waveform(
        kind="${kind}",
        first_hz=${first_hz},
        step_hz=${step_hz},
        slope_hz_per_s=${slope_hz_per_s},
        carrier_hz=${carrier_hz},
        bandwidth_hz=${bandwidth_hz},
        rate_hz=${rate_hz},
        replica=${replica},
        step_m=${step_m},
        nearest_m=${nearest_m},
    )

documentation: |-
  Describes what the samples of a pulse are, once, for the other SAR blocks.

  Input:
    None; this is a variable.

  Output:
    The waveform. Type this block's ID into their Waveform field.

  Parameters:
    Kind: A stepped-frequency sample is exp(-j 4 pi f R / c). An FMCW sweep is dechirped so that a
      rising sweep beats at positive frequencies. A matched filter takes baseband echoes.
    Frequency Step, Slope: Negative for a falling sweep.
    Transmitted Pulse: Its samples, at the sample rate.
    Nearest Range: Where the swath starts, counted from each pulse's reference range. For a matched
      filter, the range whose echo starts in the first sample.

file_format: 1
