id: widelane_sar_backprojection
label: SAR Back-Projection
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
- id: positions
  label: Positions
  dtype: enum
  default: tags
  options: [tags, messages]
  option_labels: [With each pulse, As messages]
- id: x
  label: X (m)
  dtype: real_vector
  default: '[1150, 2151, 1]'
- id: y
  label: Y (m)
  dtype: real_vector
  default: '[-384, 384, 0.75]'
- id: height_m
  label: Height (m)
  dtype: raw
  default: '0'
  hide: part
- id: heights_file
  label: Height Map
  dtype: file_open
  default: ''
  hide: part
- id: method
  label: Method
  dtype: enum
  default: ffbp
  options: [ffbp, gbp]
  option_labels: [Fast factorized, Global]
- id: merge_base
  label: Merge Base
  dtype: int
  default: '4'
  hide: ${ 'part' if method == 'ffbp' else 'all' }
- id: interpolation
  label: Interpolation
  dtype: enum
  default: sinc
  options: [sinc, cubic, linear, nearest]
  option_labels: [Six-tap sinc, Cubic, Linear (coarse), Nearest (coarse)]
  hide: ${ 'part' if method == 'ffbp' else 'all' }
- id: autofocus
  label: Autofocus
  dtype: bool
  default: 'False'
- id: window
  label: Window
  dtype: enum
  default: none
  options: [none, taylor, hamming, hann, blackman]
  option_labels: [None, Taylor (-35 dB), Hamming, Hann, Blackman]
  hide: part
- id: aperture_window
  label: Aperture Window
  dtype: enum
  default: none
  options: [none, taylor, hamming, hann, blackman]
  option_labels: [None, Taylor (-35 dB), Hamming, Hann, Blackman]
  hide: part
- id: beamwidth_deg
  label: Beamwidth (deg)
  dtype: real
  default: '0'
  hide: part
- id: squint_deg
  label: Squint (deg)
  dtype: real
  default: '0'
  hide: part
- id: background
  label: Background
  dtype: file_open
  default: 'auto'
  hide: part
- id: permittivity
  label: Permittivity
  dtype: real
  default: '1'
  hide: part
- id: surface_m
  label: Surface (m)
  dtype: raw
  default: None
  hide: part
- id: pattern_deg
  label: Even Out Beam (deg)
  dtype: real_vector
  default: '[]'
  hide: part
- id: delay_s
  label: Delay (s)
  dtype: real
  default: '0'
  hide: part
- id: frame_pulses
  label: Pulses per Frame
  dtype: int
  default: '0'
- id: update_pulses
  label: Update Every
  dtype: int
  default: '0'
- id: memory_bytes
  label: Memory Cap (bytes)
  dtype: real
  default: '4e9'
  hide: part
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
- domain: message
  id: position
  hide: ${ positions == 'tags' }

outputs:
- domain: message
  id: image

asserts:
- ${ 2 <= samples <= 4194304 }
- ${ len(x) == 3 and x[0] < x[1] and x[2] > 0 }
- ${ len(y) == 3 and y[0] < y[1] and y[2] > 0 }
- ${ 2 <= merge_base <= 64 }
- ${ 0 <= beamwidth_deg <= 180 }
- ${ -80 <= squint_deg <= 80 }
- ${ 1 <= permittivity <= 100 }
- ${ len(pattern_deg) in (0, 3) }
- ${ -1e-3 <= delay_s <= 1e-3 }
- ${ 0 <= frame_pulses <= 2**30 }
- ${ 0 <= update_pulses <= 2**30 }
- ${ 1e6 <= memory_bytes <= 1e15 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.sar_backprojection(
        samples=${ samples if interface == 'stream' else 0 },
        waveform=${waveform},
        positions="${positions}",
        x=${x},
        y=${y},
        height_m=${height_m},
        heights_file=${heights_file},
        method="${method}",
        merge_base=${merge_base},
        interpolation="${interpolation}",
        autofocus=${autofocus},
        window="${window}",
        aperture_window="${aperture_window}",
        beamwidth_deg=${beamwidth_deg},
        squint_deg=${squint_deg},
        permittivity=${permittivity},
        surface_m=${surface_m},
        pattern_deg=${pattern_deg},
        background=${background},
        delay_s=${delay_s},
        frame_pulses=${frame_pulses},
        update_pulses=${update_pulses},
        memory_bytes=${memory_bytes},
        device="${device}",
        threads=${threads},
    )

documentation: |-
  Forms an image of the ground from pulses taken along any path.

  Input:
    Pulses of any waveform, as vectors or PDUs. Each has a position tag or key (x, y, z in metres),
      and perhaps reference_m, receiver and velocity.
    position: A dict with those keys for each pulse, in order.

  Output:
    image: A PDU of complex values [y, x], with the axes and any autofocus correction in its
      metadata.

  Parameters:
    Waveform: A Radar Waveform, or None to take it from the pulses.
    X, Y: Start, stop (excluded) and step.
    Height, Height Map: The ground's z, as a number, an array [y, x], or an .npy, .npz or .tif file.
    Method: Fast factorized is 40 dB or closer to global with the sinc or cubic interpolation.
    Autofocus, Aperture Window: Apply to a frame's final image. The frame must fit in an eighth of
      the memory cap.
    Beamwidth, Squint: For a stripmap, limit each pixel to the pulses that lit it. With 0, the pulses
      show whether they are a stripmap's, and its squint. 180 uses all.
    Background: A file with pulses of an empty scene to subtract, or one of the words mean, none and
      auto. That finds the instrument's own echo, and gives its level in the image's metadata.
    Permittivity, Surface: Of the medium in which the pixels lie, and the z of its top. With None the
      antennas are in it too.
    Even Out Beam: The antenna's widths along and across the path, and its depression.
    Delay: The instrument's own, there and back.
    Pulses per Frame: 0 makes one image at the end of the input.
    Update Every: Pulses between running images, or 0 for none.

file_format: 1
