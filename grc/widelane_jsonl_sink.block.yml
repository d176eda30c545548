id: widelane_jsonl_sink
label: JSON Lines Sink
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
  id: fix
  optional: true
- domain: message
  id: status
  optional: true

asserts:
- ${ len(path) > 0 }
- ${ 0 <= baud <= 4000000 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.jsonl_sink(
        path=${path},
        overwrite=${overwrite},
        baud=${baud},
    )

documentation: |-
  Writes a line of JSON for each fix and status as it comes, as widelane gps receive --jsonl does.

  Input:
    fix, status: from the Anti-Jam GPS Receiver or its parts.

  Output:
    None.

  Parameters:
    File: A file, a named pipe, a serial port, - for standard output, or tcp://HOST:PORT to listen
      on. With tcp://:PORT, only this computer can connect.
    If It Exists: An older log is added to, unless it is to be replaced.
    Baud Rate: Of a serial port; 0 leaves it as it is.

file_format: 1
