id: widelane_array_covariance
label: Array Covariance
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
- id: window
  label: Window (samples)
  dtype: int
  default: '262144'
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

outputs:
- domain: message
  id: covariance
  optional: true

asserts:
- ${ 1 <= elements <= 24 }
- ${ 1 <= window <= 2**40 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.array_covariance(
        sample_type="${sample_type}",
        elements=${elements},
        window=${window},
        device="${device}",
    )
  callbacks:
  - set_window(${window})

documentation: |-
  Averages x x^H over consecutive windows, for any signal.

  Input:
    One stream for each element, sampled together.

  Output:
    covariance: a dict with sample, samples, elements and matrix (row by row) for each window, the
      last, short one included.

  Parameters:
    Elements: From 1 to 24.
    Window (samples): Messages cost time: keep to a few hundred a second.
    Device: Automatic takes the GPU only where it is faster.

file_format: 1
