id: widelane_range_compression
label: Range Compression
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: interface
  label: Interface
  dtype: enum
  default: stream
  options: [stream, pdu]
  option_labels: [Vectors, PDUs]
- id: samples
  label: Samples per Pulse
  dtype: int
  default: '1001'
  hide: ${ 'none' if interface == 'stream' else 'all' }
- id: waveform
  label: Waveform
  dtype: raw
  default: 'None'
- id: oversampling
  label: Oversampling
  dtype: int
  default: '2'
- id: window
  label: Window
  dtype: enum
  default: none
  options: [none, taylor, hamming, hann, blackman]
  option_labels: [None, Taylor (-35 dB), Hamming, Hann, Blackman]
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

inputs:
- domain: stream
  dtype: complex
  vlen: ${ samples }
  hide: ${ interface == 'pdu' }
- domain: message
  id: pulses
  hide: ${ interface == 'stream' }

outputs:
- domain: stream
  dtype: complex
  vlen: ${ samples * oversampling }
  hide: ${ interface == 'pdu' }
- domain: message
  id: pulses
  hide: ${ interface == 'stream' }

asserts:
- ${ 2 <= samples <= 4194304 }
- ${ 1 <= oversampling <= 64 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.range_compression(
        samples=${ samples if interface == 'stream' else 0 },
        waveform=${waveform},
        oversampling=${oversampling},
        window="${window}",
        device="${device}",
        threads=${threads},
    )

documentation: |-
  Turns stepped-frequency sweeps, FMCW sweeps or pulse echoes into range profiles. SAR Back-
  Projection can also do this itself.

  Input:
    Pulses, as vectors or as PDUs of complex values.

  Output:
    Profiles, with a waveform tag or key that gives their ranges. Other tags and keys are passed on.

  Parameters:
    Waveform: A Radar Waveform, or None to take it from the pulses.
    Oversampling: Bins for each sample.
    Window: Across the band.

file_format: 1
