id: widelane_dvbt_demodulator
label: DVB-T Demodulator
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
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.dvbt_demodulator(
        sample_type="${sample_type}",
        rate_hz=${rate_hz},
        bandwidth_hz=${bandwidth_hz} or None,
        offset_hz=${offset_hz},
        device="${device}",
        threads=${threads},
    )

documentation: |-
  The first half of the DVB-T Receiver: from samples to de-interleaved soft bits. Two decoders
  behind it give both streams of a hierarchical signal.

  Input:
    Samples with the channel anywhere in their band. Their level, DC offset and any inversion do
      not matter. Impulses are blanked, and gaps are found without tags.

  Output:
    Signed bytes, positive for 1. A tag named dvbt starts each batch of symbols and holds their
      parameters, and the symbols missed before them. In a hierarchical symbol the high-priority
      bits come first.
    status: about five times a second, a dict with lock, parameters and MER.
    constellation: a PDU of one symbol's data cells, for a QT GUI Constellation Sink.

  Parameters:
    Sample Rate (Hz): From 0.98 to 256 times the bandwidth; for 8K, up to 64 times.
    Bandwidth (Hz): 0 finds any width. Another value takes only channels of that width.
    Channel Offset (Hz): None takes the strongest channel, and the status lists the others. A
      frequency, counted from the band's centre, takes the channel that lies there.
    Device: Automatic takes the CPU, where one core keeps up with a radio and adds less delay.
    CPU Threads: Results do not depend on it.

file_format: 1
