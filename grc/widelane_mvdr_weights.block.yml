id: widelane_mvdr_weights
label: MVDR Weights
category: '[Widelane]/Array'
flags: [python]

parameters:
- id: elements
  label: Elements
  dtype: int
  default: '4'
- id: method
  label: Method
  dtype: enum
  default: mvdr
  options: [mvdr, applebaum, power-inversion]
  option_labels: [MVDR, Applebaum, Power inversion]
- id: steering
  label: Steering Vectors
  dtype: raw
  default: '[]'
- id: loading
  label: Loading
  dtype: real
  default: '0.1'
- id: iterations
  label: Applebaum Steps
  dtype: int
  default: '16'
  hide: ${ 'none' if method == 'applebaum' else 'all' }

inputs:
- domain: message
  id: covariance
  optional: false
- domain: message
  id: steering
  optional: true

outputs:
- domain: message
  id: weights
  optional: true

asserts:
- ${ 1 <= elements <= 24 }
- ${ 0 <= loading <= 1e9 }
- ${ 1 <= iterations <= 100000 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.mvdr_weights(
        elements=${elements},
        method="${method}",
        steering=${steering},
        loading=${loading},
        iterations=${iterations},
    )
  callbacks:
  - set_method("${method}")
  - set_steering(${steering})
  - set_loading(${loading})

documentation: |-
  Finds the weights w that minimise the power of the beam w^H x at unit gain towards each steering
  vector. Without steering vectors it gives one beam by power inversion. It ends when either
  sender does.

  Input:
    covariance: from Array Covariance.
    steering: a dict with vectors (beam by beam) and, optionally, ids and sample.

  Output:
    weights: a dict with sample, elements, weights (beam by beam) and the ids, after each input.

  Parameters:
    Elements: From 1 to 24.
    Method: MVDR solves directly. Applebaum iterates with a step that cannot diverge. Power
      inversion keeps unit gain on the first live element.
    Steering Vectors: A list of vectors, used until a message replaces them.
    Loading: Added to the covariance diagonal, as a multiple of the noise power. More tolerates a
      worse steering vector and gives shallower nulls.
    Applebaum Steps: For each message. One strong jammer is nulled in a step or two; several take
      hundreds.

file_format: 1
