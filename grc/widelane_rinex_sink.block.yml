id: widelane_rinex_sink
label: RINEX Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: folder
  label: Folder
  dtype: dir_select
  default: '.'
- id: marker
  label: Marker
  dtype: string
  default: WIDE
- id: antenna
  label: Antenna
  dtype: string
  default: UNKNOWN
  hide: part
- id: interval_s
  label: Interval (s)
  dtype: real
  default: '1'
- id: signal
  label: Signal
  dtype: enum
  default: l1ca
  options: [l1ca, l5]
  option_labels: [L1 C/A, L5]
- id: overwrite
  label: If It Exists
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Take a New Name, Replace It]
  hide: part

inputs:
- domain: message
  id: observations
  optional: false

asserts:
- ${ len(folder) > 0 }
- ${ 1 <= len(marker) <= 60 }
- ${ 1 <= len(antenna) <= 20 }
- ${ 0.01 <= interval_s <= 3600 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.rinex_sink(
        folder=${folder},
        marker=${marker},
        antenna=${antenna},
        interval_s=${interval_s},
        signal="${signal}",
        overwrite=${overwrite},
    )

documentation: |-
  Writes RINEX 3.04 observation and navigation files, a pair for each GPS day. Both are whole after
  every epoch. For L5 there is no navigation file.

  Input:
    observations: from the Anti-Jam GPS Receiver or GPS Navigation.

  Output:
    None.

  Parameters:
    Folder: It is made if need be.
    Marker: The station's name, which also starts the files' names.
    Antenna: Its type, as the header should give it.
    Interval (s): A multiple of the receiver's Fix Interval.
    If It Exists: Another run's files are kept, and the two digits of the station's name
      count up.

file_format: 1
