id: widelane_dvbt_receiver
label: DVB-T Receiver
category: '[Widelane]/DVB-T'
flags: [python]

parameters:
- id: sample_type
  label: Input Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: samp_rate
- id: bandwidth_hz
  label: Bandwidth (Hz)
  dtype: real
  default: '0'
  options: ['0', 8e6, 7e6, 6e6, 5e6]
  option_labels: [Detect, 8 MHz, 7 MHz, 6 MHz, 5 MHz]
- id: offset_hz
  label: Channel Offset (Hz)
  dtype: raw
  default: None
  hide: part
- id: standard
  label: Standard
  dtype: enum
  default: auto
  options: [auto, dvbt, dvbt2]
  option_labels: [Detect, DVB-T, DVB-T2]
- id: service
  label: Service
  dtype: string
  default: ''
- id: plp
  label: PLP
  dtype: raw
  default: None
  hide: part
- id: stream
  label: Stream
  dtype: enum
  default: hp
  options: [hp, lp]
  option_labels: [Main (high priority), Low priority]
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
- domain: stream
  dtype: ${ sample_type }

outputs:
- domain: stream
  dtype: byte
- domain: message
  id: status
  optional: true
- domain: message
  id: constellation
  optional: true

asserts:
- ${ 1e4 <= rate_hz <= 5e8 }
- ${ bandwidth_hz == 0 or 1e4 <= bandwidth_hz <= 2e7 }
- ${ bandwidth_hz == 0 or 0.98 <= rate_hz / bandwidth_hz <= 256 }
- ${ offset_hz is None or abs(offset_hz) <= rate_hz / 2 }
- ${ plp is None or 0 <= plp <= 255 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.dvbt_receiver(
        sample_type="${sample_type}",
        rate_hz=${rate_hz},
        bandwidth_hz=${bandwidth_hz} or None,
        offset_hz=${offset_hz},
        standard="${standard}",
        stream="${stream}",
        plp=${plp},
        service=${service},
        device="${device}",
        threads=${threads},
    )

documentation: |-
  A whole DVB-T and DVB-T2 receiver that needs no settings. It finds the standard, the bandwidth and
  every parameter, and finds them again after a gap or a change.

  Input:
    Samples with the channel anywhere in their band. Their level, DC offset and any inversion do
      not matter. Impulses are blanked, and gaps are found without tags.

  Output:
    The transport stream, 188 bytes a packet. In DVB-T, one that cannot be corrected has its
      transport error flag set. In DVB-T2 it is left out.
    status: about five times a second, a dict with lock, parameters, MER, error rates, services
      and the counts of uncorrectable and lost packets.
    constellation: a PDU of one symbol's data cells, for a QT GUI Constellation Sink.

  Parameters:
    Sample Rate (Hz): From 0.98 to 256 times the bandwidth; for 8K, up to 64 times, and for
      DVB-T2 up to 16.
    Bandwidth (Hz): 0 finds any width. Another value takes only channels of that width.
    Channel Offset (Hz): None takes the strongest channel, and the status lists the others. A
      frequency, counted from the band's centre, takes the channel that lies there.
    Standard: Detect takes either.
    Service: The name or number of the one service to keep. If it is empty, all are kept.
    PLP: The number of a DVB-T2 signal's physical layer pipe. None takes the first.
    Stream: Only a hierarchical DVB-T signal has a low-priority stream.
    Device: Automatic takes the CPU, where one core keeps up with a radio and adds less delay.
    CPU Threads: Results do not depend on it.

file_format: 1
