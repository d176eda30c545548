id: widelane_near_field_simulator
label: Near-Field Simulator
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: targets
  label: Targets
  dtype: raw
  default: '[(0, 0, 0.3)]'
- id: points
  label: Points (x, y)
  dtype: int_vector
  default: '[161, 161]'
- id: step_m
  label: Step (m)
  dtype: real_vector
  default: '[1.5e-3, 1.5e-3]'
- id: first_hz
  label: First Frequency (Hz)
  dtype: real
  default: '75e9'
- id: last_hz
  label: Last Frequency (Hz)
  dtype: real
  default: '110e9'
- id: frequencies
  label: Frequencies
  dtype: int
  default: '201'
- id: beamwidth_deg
  label: Beamwidth (deg)
  dtype: real
  default: '30'
- id: noise
  label: Noise
  dtype: real
  default: '0'
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part
- id: scans
  label: Scans
  dtype: int
  default: '1'

outputs:
- domain: stream
  dtype: complex
  vlen: ${ frequencies }

asserts:
- ${ len(points) == 2 and 1 <= min(points) and max(points) <= 16384 }
- ${ len(step_m) in (1, 2) and 1e-7 <= min(step_m) and max(step_m) <= 10 }
- ${ 1 <= frequencies <= 6001 }
- ${ 1e6 <= first_hz <= 1e14 }
- ${ 1e6 <= last_hz <= 1e14 }
- ${ 0 <= beamwidth_deg <= 180 }
- ${ 0 <= noise <= 1e9 }
- ${ 0 <= seed < 2**63 }
- ${ 0 <= scans <= 2**30 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.near_field_simulator(
        targets=${targets},
        points=${points},
        step_m=${step_m},
        first_hz=${first_hz},
        last_hz=${last_hz},
        frequencies=${frequencies},
        beamwidth_deg=${beamwidth_deg},
        noise=${noise},
        seed=${seed},
        scans=${scans},
    )

documentation: |-
  A network analyser on a planar scanner, looking at point targets.

  Input:
    None.

  Output:
    A vector for each sweep, along y first. The first of each line has an index tag.

  Parameters:
    Targets: Each is (x, y, z) in metres, or (x, y, z, amplitude); z is the distance from the
      aperture.
    Beamwidth: One way, at half power; 0 is isotropic.
    Noise: The RMS in each sample.
    Scans: 0 runs for ever, and then wants a throttle or a live imager.

file_format: 1
