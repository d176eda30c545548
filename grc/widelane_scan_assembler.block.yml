id: widelane_scan_assembler
label: Scan Assembler
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: interface
  label: Interface
  dtype: enum
  default: stream
  options: [stream, pdu]
  option_labels: [Vectors, PDUs]
- id: points
  label: Points (x, y)
  dtype: int_vector
  default: '[161, 161]'
- id: frequencies
  label: Frequencies
  dtype: int
  default: '201'
- id: step_m
  label: Step (m)
  dtype: real_vector
  default: '[1.5e-3, 1.5e-3]'
- id: fast_axis
  label: Lines Run Along
  dtype: enum
  default: y
  options: [y, x]
  option_labels: [y, x]
- id: serpentine
  label: Serpentine
  dtype: bool
  default: 'False'

inputs:
- domain: stream
  dtype: complex
  vlen: ${ frequencies }
  hide: ${ interface == 'pdu' }
- domain: message
  id: sweeps
  hide: ${ interface == 'stream' }

outputs:
- domain: message
  id: scan

asserts:
- ${ len(points) == 2 and 1 <= min(points) and max(points) <= 16384 }
- ${ len(step_m) in (1, 2) and 1e-7 <= min(step_m) and max(step_m) <= 10 }
- ${ 1 <= frequencies <= 6001 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.scan_assembler(
        points=${points},
        frequencies=${frequencies},
        step_m=${step_m},
        fast_axis="${fast_axis}",
        serpentine=${serpentine},
        pdus=${ interface == 'pdu' },
    )

documentation: |-
  Collects a scanner's sweeps into a cube. A scan ends when it is full, when a point comes a second
  time, or with the input.

  Input:
    Sweeps, as vectors or PDUs. An index tag or key (x and y, from 0) or a position (metres from the
      aperture's middle) places one; others follow in order. Place every sweep if any may be lost.

  Output:
    scan: A PDU of complex values [x, y, frequency]. Missing sweeps are zeros, and are logged and
      listed in its metadata.

  Parameters:
    Step: Needed only for position tags.
    Serpentine: Every other line runs backwards. The cube comes out upright.

file_format: 1
