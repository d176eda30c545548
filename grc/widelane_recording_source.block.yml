id: widelane_recording_source
label: Recording Source
category: '[Widelane]/Files'
flags: [python]

parameters:
- id: paths
  label: File
  dtype: file_open
  default: ''
- id: sample_type
  label: Output Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: outputs
  label: Outputs
  dtype: int
  default: '1'
- id: carrier_hz
  label: Carrier (Hz)
  dtype: raw
  default: 'None'
- id: duration_s
  label: Duration (s)
  dtype: real
  default: '0'
  hide: part
- id: more_paths
  label: More Files
  dtype: raw
  default: '[]'
  hide: part
  category: Raw Files
- id: sample_format
  label: Format
  dtype: string
  default: ''
  hide: part
  category: Raw Files
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: raw
  default: 'None'
  hide: part
  category: Raw Files
- id: channels
  label: Channels in Each File
  dtype: raw
  default: 'None'
  hide: part
  category: Raw Files
- id: if_hz
  label: IF (Hz)
  dtype: raw
  default: 'None'
  hide: part
  category: Raw Files
- id: conjugate
  label: Conjugate
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: ['No', 'Yes']
  hide: part
  category: Raw Files
- id: skip_bytes
  label: Skip Bytes
  dtype: int
  default: '0'
  hide: part
  category: Raw Files

outputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ outputs }

asserts:
- ${ 1 <= outputs <= 1024 }
- ${ 0 <= duration_s <= 1e9 }
- ${ 0 <= skip_bytes <= 2**62 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.recording_source(
        paths=[${paths}, *${more_paths}],
        sample_type="${sample_type}",
        outputs=${outputs},
        carrier_hz=${carrier_hz},
        duration_s=${duration_s},
        sample_format=${sample_format},
        rate_hz=${rate_hz},
        channels=${channels},
        if_hz=${if_hz},
        conjugate=${conjugate},
        skip_bytes=${skip_bytes},
    )

documentation: |-
  Plays a recording at baseband: SigMF (either file of a pair, an archive or a collection), WAV,
  ION metadata, .sdriq, GNU Radio File Meta, a KrakenSDR's frames, gqrx's or other raw files, or -
  for standard input. A value given here overrides the metadata.

  Input:
    None.

  Output:
    One stream for each channel, to the last sample. Integers are scaled from full scale to full
      scale. rx_time tags give the recording's time, at its start and after each gap.

  Parameters:
    Outputs: The number of channels in the recording.
    Carrier (Hz): The frequency to bring to 0 Hz, such as 1575.42e6, using the metadata's centre
      frequency. Of an ION recording's bands, it chooses the one that holds it.
    Duration (s): 0 plays it all.
    More Files: A list of further files, whose channels follow those of the first.
    Format: A SigMF datatype such as cf32_le, ci16_le, ci8, cu8 or ri8; gr_complex; or packed
      samples such as ri1, cs2_msb or ci4.
    Sample Rate (Hz): Needed for raw files, other than gqrx's.
    IF (Hz): The carrier's signed offset, after conjugation. Real samples need it.
    Conjugate: Inverts the spectrum.
    Skip Bytes: At the start of each file. A known header is passed over without it.

file_format: 1
