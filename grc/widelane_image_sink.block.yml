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
  options: [both, npz, png, tif, vti, sicd]
  option_labels: [.npz and .png, .npz, .png, GeoTIFF, VTK (.vti), SICD (.nitf)]
- id: numbered
  label: Number Frames
  dtype: bool
  default: 'False'
- id: range_db
  label: Range (dB)
  dtype: real
  default: '50'
  hide: part
- id: looks
  label: Looks (x, y)
  dtype: int_vector
  default: '[1, 1]'
  hide: part

inputs:
- domain: message
  id: image

asserts:
- ${ 1 <= range_db <= 200 }
- ${ len(looks) in (1, 2) and min(looks) >= 1 }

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
        looks=${looks},
    )

documentation: |-
  Saves radar images as arrays, pictures and maps. A file is replaced only by a whole one.

  Input:
    image: A PDU from an imager.

  Output:
    None.

  Parameters:
    File: The endings are added. A name with .tif, .vti or .nitf chooses that format.
    Number Frames: Keeps every frame, as image_0000.npz and so on; otherwise only the latest.
    Range: Of the picture, below its peak.
    Looks: Averages the power of so many pixels, against speckle.

file_format: 1
