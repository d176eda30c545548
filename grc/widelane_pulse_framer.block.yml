id: widelane_pulse_framer
label: Pulse Framer
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: track
  label: Track File
  dtype: file_open
  default: ''
- id: sample_type
  label: Input Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: 'samp_rate'
- id: interval
  label: Pulse Interval
  dtype: int
  default: '10000'
- id: samples
  label: Samples per Pulse
  dtype: int
  default: '1001'
- id: offset
  label: First Pulse At
  dtype: int
  default: '0'
- id: time_offset_s
  label: Time Offset (s)
  dtype: real
  default: '0'
- id: waveform
  label: Waveform
  dtype: raw
  default: 'None'

inputs:
- domain: stream
  dtype: ${ 'complex' if sample_type == 'fc32' else 'sc16' }

outputs:
- domain: stream
  dtype: complex
  vlen: ${ samples }

asserts:
- ${ 1 <= rate_hz <= 1e11 }
- ${ 2 <= interval <= 2**40 }
- ${ 2 <= samples <= 4194304 }
- ${ samples <= interval }
- ${ 0 <= offset <= 2**40 }
- ${ -1e11 <= time_offset_s <= 1e11 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.pulse_framer(
        track=${track},
        sample_type="${sample_type}",
        rate_hz=${rate_hz},
        interval=${interval},
        samples=${samples},
        offset=${offset},
        time_offset_s=${time_offset_s},
        waveform=${waveform},
    )

documentation: |-
  Cuts a radio's stream into pulses, and gives each the antenna's position from a timed track.

  Input:
    Complex samples. rx_time tags set the time, and keep the pulses aligned across overflows.

  Output:
    A vector for each pulse, with position and time_s tags. Pulses that a gap cuts, or that lie
      outside the track's times, are dropped with a warning.

  Parameters:
    Track File: A table of time, east, north and up, by heading or in that order.
    Pulse Interval, First Pulse At: In samples.
    Time Offset: The track's time less the radio's. Without rx_time, the radio's time is 0 at the
      first sample.
    Waveform: A Radar Waveform to tag onto the first pulse, or None.

file_format: 1
