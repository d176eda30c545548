id: widelane_crpa_beamformer
label: CRPA Beamformer
category: '[Widelane]/Array'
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
- id: beams
  label: Beams
  dtype: int
  default: '1'
- id: method
  label: Weights From
  dtype: enum
  default: power-inversion
  options: [power-inversion, mvdr, applebaum, messages]
  option_labels: ['Power inversion, inside', 'MVDR, inside', 'Applebaum, inside', Messages]
- id: weights
  label: Weights
  dtype: raw
  default: '[]'
  hide: ${ 'none' if method == 'messages' else 'all' }
- id: steering
  label: Steering Vectors
  dtype: raw
  default: '[]'
  hide: ${ 'all' if method == 'messages' else 'none' }
- id: window
  label: Window (samples)
  dtype: int
  default: '16384'
  hide: ${ 'all' if method == 'messages' else 'none' }
- id: loading
  label: Loading
  dtype: real
  default: '0.1'
  hide: ${ 'all' if method == 'messages' else 'none' }
- id: device
  label: Device
  dtype: enum
  default: auto
  options: [auto, cpu, cuda]
  option_labels: [Automatic, CPU, GPU (CUDA)]
  hide: part

inputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ elements }
- domain: message
  id: weights
  optional: true
- domain: message
  id: steering
  optional: true

outputs:
- domain: stream
  dtype: complex
  multiplicity: ${ beams }

asserts:
- ${ 1 <= elements <= 24 }
- ${ 1 <= beams <= 64 }
- ${ 0 <= loading <= 1e9 }
- ${ 256 <= window <= 4194304 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.crpa_beamformer(
        sample_type="${sample_type}",
        elements=${elements},
        beams=${beams},
        method="${method}",
        weights=${ weights if method == 'messages' else '[]' },
        steering=${ '[]' if method == 'messages' else steering },
        window=${window},
        loading=${loading},
        device="${device}",
    )
  callbacks:
  - set_weights(${ weights if method == 'messages' else '[]' })
  - set_steering(${ '[]' if method == 'messages' else steering })
  - set_loading(${loading})

documentation: |-
  Combines the elements into beams, w^H x, for any signal. With the defaults it nulls jammers and
  can stand in front of any single-antenna receiver. A message applies at the sample it names or,
  if late, on arrival, so a flowgraph joined by messages is not exactly repeatable.

  Input:
    One stream for each element, sampled together.
    weights: from MVDR Weights, if the weights come from messages.
    steering: a dict with vectors (beam by beam), if it adapts inside.

  Output:
    One stream for each beam, sample for sample, with the tags of the first input. Complex int16
      input is scaled to a full scale of 1. Beams that a message leaves out are silent.

  Parameters:
    Elements: From 1 to 24.
    Weights From: Adapting inside, each window is weighted by its own covariance, so a jammer is
      nulled from its first sample.
    Weights: A list of vectors, used until a message replaces them. With none, each beam is the
      first element.
    Steering Vectors: A list of vectors. With none, each beam is formed by power inversion.
    Window (samples): The output is delayed by up to this much.
    Loading: Added to the covariance diagonal, as a multiple of the noise power. More tolerates a
      worse steering vector and gives shallower nulls.
    Device: Automatic takes the GPU only where it is faster.

file_format: 1
