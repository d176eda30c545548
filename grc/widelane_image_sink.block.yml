id: widelane_image_sink
label: Image Sink
category: '[Widelane]/Imaging'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: 'image'
- id: formats
  label: Formats
  dtype: enum
  default: both
  options: [both, npz, png]
  option_labels: [.npz and .png, .npz, .png]
- id: numbered
  label: Number Frames
  dtype: bool
  default: 'False'
- id: range_db
  label: Range (dB)
  dtype: real
  default: '50'
  hide: part

inputs:
- domain: message
  id: image

asserts:
- ${ 1 <= range_db <= 200 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.image_sink(
        path=${path},
        formats="${formats}",
        numbered=${numbered},
        range_db=${range_db},
    )

documentation: |-
  Saves radar images as arrays and pictures. A file is replaced only by a whole one.

  Input:
    image: A PDU from an imager.

  Output:
    None.

  Parameters:
    File: The endings are added.
    Number Frames: Keeps every frame, as image_0000.npz and so on; otherwise only the latest.
    Range: Of the picture, below its peak.

file_format: 1
