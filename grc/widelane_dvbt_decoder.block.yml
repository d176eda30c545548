id: widelane_dvbt_decoder
label: DVB-T Decoder
category: '[Widelane]/DVB-T'
flags: [python]

parameters:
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
  dtype: byte

outputs:
- domain: stream
  dtype: byte
- domain: message
  id: status
  optional: true

asserts:
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.dvbt_decoder(
        stream="${stream}",
        device="${device}",
        threads=${threads},
    )

documentation: |-
  The second half of the DVB-T Receiver: Viterbi decoder, outer de-interleaver, Reed-Solomon decoder
  and descrambler.

  Input:
    The DVB-T Demodulator's soft bits, with their dvbt tags.

  Output:
    The transport stream, 188 bytes a packet. One that cannot be corrected has its transport error
      flag set.
    status: a dict with the counts of all, uncorrectable and lost packets, and the error rates
      before and after the Viterbi decoder.

  Parameters:
    Stream: Only a hierarchical signal has a low-priority stream.
    Device: Automatic takes the CPU, where one core keeps up with a radio and adds less delay.
    CPU Threads: Results do not depend on it.

file_format: 1
