id: widelane_recording_sink
label: Recording Sink
category: '[Widelane]/Files'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''
- id: sample_type
  label: Input Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: channels
  label: Channels
  dtype: int
  default: '1'
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: samp_rate
- id: frequency_hz
  label: Centre Frequency (Hz)
  dtype: real
  default: '1575.42e6'
- id: start
  label: Start Time (UTC)
  dtype: string
  default: ''
  hide: part
- id: description
  label: Description
  dtype: string
  default: ''
  hide: part
- id: overwrite
  label: If It Exists
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Take a New Name, Replace It]
  hide: part

inputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ channels }

asserts:
- ${ len(path) > 0 }
- ${ 1 <= channels <= 1024 }
- ${ 1 <= rate_hz <= 1e11 }
- ${ -1e12 <= frequency_hz <= 1e12 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.recording_sink(
        path=${path},
        sample_type="${sample_type}",
        channels=${channels},
        rate_hz=${rate_hz},
        frequency_hz=${frequency_hz},
        start=${start},
        description=${description},
        overwrite=${overwrite},
    )

documentation: |-
  Writes its inputs as one SigMF recording, which is valid at every moment. Where rx_time tags show
  that samples were dropped, it starts a new capture with its time.

  Input:
    One stream for each channel, sampled together.

  Output:
    None.

  Parameters:
    File: The name of the .sigmf-meta and .sigmf-data pair.
    Input Type: Complex int16 makes half the data.
    Start Time (UTC): ISO time of the first sample, for a radio whose clock is not set to UTC.
    If It Exists: An older pair is kept, and this one gets _2, _3 and so on after its name.
      A recording that is being played is never replaced.

file_format: 1
