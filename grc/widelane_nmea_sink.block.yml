id: widelane_nmea_sink
label: NMEA Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''

inputs:
- domain: message
  id: nmea
  optional: false

asserts:
- ${ len(path) > 0 }

templates:
  imports: from gnuradio import widelane
  make: |-
    widelane.nmea_sink(
        path=${path},
    )

documentation: |-
  Writes each fix's NMEA sentences as it comes.

  Input:
    nmea: from the Anti-Jam GPS Receiver or GPS Navigation.

  Output:
    None.

  Parameters:
    File: A file, which is replaced, a named pipe or a serial port.

file_format: 1
