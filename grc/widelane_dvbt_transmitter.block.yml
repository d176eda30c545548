id: widelane_dvbt_transmitter
label: DVB-T Transmitter
category: '[Widelane]/DVB-T'
flags: [python]

parameters:
- id: mode
  label: Mode
  dtype: enum
  default: 8k
  options: [2k, 8k]
  option_labels: [2K, 8K]
- id: guard
  label: Guard
  dtype: enum
  default: 1/32
  options: [1/32, 1/16, 1/8, 1/4]
- id: constellation
  label: Constellation
  dtype: enum
  default: 64qam
  options: [qpsk, 16qam, 64qam]
  option_labels: [QPSK, 16-QAM, 64-QAM]
- id: code_rate
  label: Code Rate
  dtype: enum
  default: 2/3
  options: [1/2, 2/3, 3/4, 5/6, 7/8]
- id: cell_id
  label: Cell ID
  dtype: int
  default: '0'
  hide: part

inputs:
- domain: stream
  dtype: byte

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ 0 <= cell_id <= 65535 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.dvbt_transmitter(
        mode="${mode}",
        guard="${guard}",
        constellation="${constellation}",
        code_rate="${code_rate}",
        cell_id=${cell_id},
    )

documentation: |-
  A whole DVB-T transmitter.

  Input:
    A transport stream, 188 bytes a packet. Bytes that are not in a packet are left out.

  Output:
    Samples with an RMS of 0.2. Their rate is 8/7 of the channel's width: 64e6 / 7 for 8 MHz.

  Parameters:
    Mode: The FFT's size.
    Guard: The guard interval, as a share of the useful symbol.
    Constellation: That of the data cells.
    Code Rate: The inner code's rate.
    Cell ID: It is sent in the signalling.

file_format: 1
