id: widelane_rtcm_sink
label: RTCM Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_save
  default: ''
- id: interval_s
  label: Interval (s)
  dtype: real
  default: '1'
- id: survey_s
  label: Survey (s)
  dtype: real
  default: '0'
- id: station_id
  label: Station ID
  dtype: int
  default: '0'
  hide: part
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
  id: observations
  optional: false

asserts:
- ${ len(path) > 0 }
- ${ 0.01 <= interval_s <= 3600 }
- ${ 0 <= survey_s <= 1e7 }
- ${ 0 <= station_id <= 4095 }
- ${ 0 <= baud <= 4000000 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.rtcm_sink(
        path=${path},
        interval_s=${interval_s},
        survey_s=${survey_s},
        station_id=${station_id},
        overwrite=${overwrite},
        baud=${baud},
    )

documentation: |-
  Sends a station's measurements to RTK rovers as RTCM 3: MSM7, the ephemerides and its position.
  Nothing is sent without a fix.

  Input:
    observations: from the Anti-Jam GPS Receiver or GPS Navigation.

  Output:
    None.

  Parameters:
    File: A file, a named pipe, a serial port, - for standard output, or tcp://HOST:PORT to listen
      on. With tcp://:PORT, only this computer can connect.
    Interval (s): Between epochs; a multiple of the receiver's.
    Survey (s): For how long fixes are averaged into the station's position. 0 takes the first fix,
      which is the receiver's fixed position if it has one.
    Station ID: By which rovers tell stations apart.
    If It Exists: An older log is added to, unless it is to be replaced.
    Baud Rate: Of a serial port; 0 leaves it as it is.

file_format: 1
