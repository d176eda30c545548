id: widelane_range_migration_imager
label: Range Migration Imager
category: '[Widelane]/Imaging'
flags: [python]

parameters:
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
- id: distance_m
  label: Distance (m)
  dtype: real
  default: '0.3'
- id: depths_m
  label: Depths (m)
  dtype: real_vector
  default: '[]'
- id: conjugate
  label: Conjugate
  dtype: raw
  default: None
  options: [None, 'True', 'False']
  option_labels: [By the Focus, 'Yes', 'No']
- id: delay_s
  label: Delay (s)
  dtype: real
  default: '0'
  hide: part
- id: background
  label: Background
  dtype: file_open
  default: 'auto'
  hide: part
- id: calibration
  label: Calibration
  dtype: file_open
  default: ''
  hide: part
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
- id: padding
  label: Padding
  dtype: real
  default: '0'
  hide: part
- id: permittivity
  label: Permittivity
  dtype: real
  default: '1'
  hide: part
- id: pattern_deg
  label: Even Out Beam (deg)
  dtype: real
  default: '0'
  hide: part
- id: live
  label: Live
  dtype: bool
  default: 'False'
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
- domain: message
  id: scan

outputs:
- domain: message
  id: image

asserts:
- ${ len(points) == 2 and 1 <= min(points) and max(points) <= 16384 }
- ${ len(step_m) in (1, 2) and 1e-7 <= min(step_m) and max(step_m) <= 10 }
- ${ 1 <= frequencies <= 6001 }
- ${ 1e6 <= first_hz <= 1e14 }
- ${ 1e6 <= last_hz <= 1e14 }
- ${ 1e-6 <= distance_m <= 1e4 }
- ${ len(depths_m) in (0, 3) }
- ${ -1e-3 <= delay_s <= 1e-3 }
- ${ padding == 0 or 1 <= padding <= 16 }
- ${ 1 <= permittivity <= 100 }
- ${ 0 <= pattern_deg <= 180 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.range_migration_imager(
        points=${points},
        step_m=${step_m},
        first_hz=${first_hz},
        last_hz=${last_hz},
        frequencies=${frequencies},
        distance_m=${distance_m},
        depths_m=${depths_m},
        conjugate=${conjugate},
        delay_s=${delay_s},
        background=${background},
        calibration=${calibration},
        window="${window}",
        aperture_window="${aperture_window}",
        padding=${padding},
        permittivity=${permittivity},
        pattern_deg=${pattern_deg},
        live=${live},
        device="${device}",
        threads=${threads},
    )

documentation: |-
  Forms a three-dimensional image from a planar near-field scan.

  Input:
    scan: A PDU of complex values [x, y, frequency], as from Scan Assembler.

  Output:
    image: A PDU of complex values [x, y, z], with the axes in its metadata.

  Parameters:
    Distance: From the aperture to the middle of the scene.
    Depths: Start, stop (excluded) and step. Empty gives what is unambiguous, in steps that suit
      the band and the depth of focus; or for one frequency the distance alone.
    Conjugate: For samples that follow exp(+j2kR). A network analyser's follow exp(-j2kR).
    Delay: The instrument's own, there and back.
    Background: A file with an empty scan or one sweep to subtract, or one of the words mean, none
      and auto. That finds the instrument's own echo in each scan, and gives its level in the
      image's metadata.
    Calibration: A file with the instrument's response at each frequency, to divide by.
    Padding: Widens the aperture with zeros, against wrap-around. 0 widens it as far as each scan's
      echoes need.
    Permittivity: Of a medium that the antenna touches, relative to air's.
    Even Out Beam: Divides by the gain of an antenna with this one-way half-power width, unless 0.
    Live: Passes over a scan if a later one is waiting.

file_format: 1
