id: widelane_nmea_sink
label: NMEA Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''
- id: overwrite
  label: If It Exists
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Add to It, Replace It]
  hide: part
- id: baud
  label: Baud Rate
  dtype: int
  default: '0'
  hide: part

inputs:
- domain: message
  id: nmea
  optional: false

asserts:
- ${ len(path) > 0 }
- ${ 0 <= baud <= 4000000 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.nmea_sink(
        path=${path},
        overwrite=${overwrite},
        baud=${baud},
    )

documentation: |-
  Writes each fix's NMEA sentences as it comes.

  Input:
    nmea: from the Anti-Jam GPS Receiver or GPS Navigation.

  Output:
    None.

  Parameters:
    File: A file, a named pipe, a serial port, - for standard output, or tcp://HOST:PORT to listen
      on. With tcp://:PORT, only this computer can connect.
    If It Exists: An older log is added to, unless it is to be replaced.
    Baud Rate: Of a serial port; 0 leaves it as it is.

file_format: 1
