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
  label: Signals
  dtype: enum
  default: auto
  options: [auto, l1ca, e1, b1c, 'l1ca,e1', 'l5,e5a', l5, e5a,
    'l1ca,l5', 'e1,e5a', 'l1ca,e1,l5,e5a']
  option_labels: [All, L1 C/A, E1, B1C, L1 C/A and E1, L5 and E5a, L5, E5a,
    L1 C/A and L5, E1 and E5a, All but B1C]
- id: version
  label: RINEX Version
  dtype: int
  default: '3'
  options: ['3', '4']
  hide: part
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
- ${ 3 <= version <= 4 }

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
        version=${version},
        overwrite=${overwrite},
    )

documentation: |-
  Writes RINEX observation and navigation files, a pair for each GPS day. Both are whole after
  every epoch.

  Input:
    observations: from the Anti-Jam GPS Receiver or GPS Navigation.

  Output:
    None.

  Parameters:
    Folder: It is made if need be.
    Marker: The station's name, which also starts the files' names.
    Antenna: Its type, as the header should give it.
    Interval (s): A multiple of the receiver's Fix Interval.
    Signals: As given to the receiver.
    RINEX Version: Only 4 holds the orbits that L5 and B1C send.
    If It Exists: Another run's files are kept, and the two digits of the station's name
      count up.

file_format: 1
