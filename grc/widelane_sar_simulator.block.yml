id: widelane_sar_simulator
label: SAR Simulator
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: targets
  label: Targets
  dtype: raw
  default: '[(1350, -210, 0), (1350, 150, 0), (1650, -60, 0), (1650, 240, 0), (1950, -240, 0), (1950, 90, 0)]'
- id: waveform
  label: Waveform
  dtype: raw
  default: 'None'
- id: samples
  label: Samples per Pulse
  dtype: int
  default: '1001'
- id: pulses
  label: Pulses
  dtype: int
  default: '1024'
- id: start_m
  label: First Position (m)
  dtype: real_vector
  default: '[0, -383.625, 1000]'
- id: step_m
  label: Step (m)
  dtype: real_vector
  default: '[0, 0.75, 0]'
- id: positions_m
  label: Other Path (m)
  dtype: raw
  default: '()'
  hide: part
- id: beamwidth_deg
  label: Beamwidth (deg)
  dtype: real
  default: '0'
  hide: part
- id: path_error_m
  label: Path Error (m)
  dtype: real
  default: '0'
- id: noise
  label: Noise
  dtype: real
  default: '0'
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: part

outputs:
- domain: stream
  dtype: complex
  vlen: ${ samples }

asserts:
- ${ 2 <= samples <= 4194304 }
- ${ 1 <= pulses <= 2**26 }
- ${ len(start_m) == 3 and len(step_m) == 3 }
- ${ 0 <= beamwidth_deg <= 180 }
- ${ 0 <= path_error_m <= 1e4 }
- ${ 0 <= noise <= 1e9 }
- ${ 0 <= seed < 2**63 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.sar_simulator(
        targets=${targets},
        waveform=${waveform},
        samples=${samples},
        pulses=${pulses},
        start_m=${start_m},
        step_m=${step_m},
        positions_m=${positions_m},
        beamwidth_deg=${beamwidth_deg},
        path_error_m=${path_error_m},
        noise=${noise},
        seed=${seed},
    )

documentation: |-
  Echoes of point targets. The defaults are the scene of `widelane sar simulate`.

  Input:
    None.

  Output:
    A vector for each pulse, tagged with its position; the first also has a waveform tag.

  Parameters:
    Targets: Each is (x, y, z) in metres, or (x, y, z, amplitude).
    Waveform: A Radar Waveform. None is range-compressed: 120 MHz at 300 MHz, in bins of 1 m from
      1500 m.
    Other Path: An array [pulse, 3] to use in place of the straight line.
    Beamwidth: About broadside; 0 lights everything.
    Path Error: How far the antenna strays from the positions in the tags, for trying autofocus.
    Noise: The RMS in each sample.

file_format: 1
