id: widelane_phase_history_source
label: Phase History Source
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: paths
  label: File
  dtype: file_open
  default: ''
- id: samples
  label: Samples per Pulse
  dtype: int
  default: '1001'
- id: channel
  label: CPHD Channel
  dtype: string
  default: ''
  hide: part
- id: conjugate
  label: Conjugate
  dtype: bool
  default: 'False'
  hide: part

outputs:
- domain: stream
  dtype: complex
  vlen: ${ samples }

asserts:
- ${ 2 <= samples <= 4194304 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.phase_history_source(
        paths=${paths},
        samples=${samples},
        channel=${channel},
        conjugate=${conjugate},
    )

documentation: |-
  Plays the pulses in an .npz, CPHD or Gotcha .mat file, reading it in pieces.

  Input:
    None.

  Output:
    A vector for each pulse, tagged with its position; the first also has a waveform tag.

  Parameters:
    File: A pattern such as pass1/*.mat plays those Gotcha files in order of name.
    Samples per Pulse: Must match the file; the error gives the right number.
    CPHD Channel: Empty for the reference channel.
    Conjugate: For a radar with the opposite sign of phase.

file_format: 1
