id: widelane_jsonl_sink
label: JSON Lines Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''

inputs:
- domain: message
  id: fix
  optional: true
- domain: message
  id: status
  optional: true

asserts:
- ${ len(path) > 0 }

templates:
  imports: from gnuradio import widelane
  make: |-
    widelane.jsonl_sink(
        path=${path},
    )

documentation: |-
  Writes a line of JSON for each fix and status as it comes, as widelane gps receive --jsonl does.

  Input:
    fix, status: from the Anti-Jam GPS Receiver or its parts.

  Output:
    None.

  Parameters:
    File: A file, which is replaced, or a named pipe.

file_format: 1
