id: widelane_viterbi_decoder
label: Viterbi Decoder
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: code
  label: Code
  dtype: raw
  default: '"dvbt-1/2"'
  options: ['"dvbt-1/2"', '"dvbt-2/3"', '"dvbt-3/4"', '"dvbt-5/6"', '"dvbt-7/8"', '"802.11-1/2"',
    '"802.11-2/3"', '"802.11-3/4"', '"802.11-5/6"', '"ccsds-1/2"', '"ccsds-2/3"', '"ccsds-3/4"',
    '"ccsds-5/6"', '"ccsds-7/8"', '"lte-1/3"']
  option_labels: [DVB-T 1/2, DVB-T 2/3, DVB-T 3/4, DVB-T 5/6, DVB-T 7/8, 802.11 1/2, 802.11 2/3,
    802.11 3/4, 802.11 5/6, CCSDS 1/2, CCSDS 2/3, CCSDS 3/4, CCSDS 5/6, CCSDS 7/8, LTE 1/3]
- id: interface
  label: Interface
  dtype: enum
  default: stream
  options: [stream, pdu]
  option_labels: [Streams, PDUs]
  hide: part
- id: mode
  label: Mode
  dtype: enum
  default: streaming
  options: [streaming, terminated, truncated, tail-biting]
  option_labels: [Streaming, Terminated, Truncated, Tail-biting]
- id: frame_bits
  label: Frame (bits)
  dtype: int
  default: '0'
  hide: ${ 'all' if mode == 'streaming' else 'none' }
- id: align
  label: Find Alignment
  dtype: bool
  default: 'False'
  hide: ${ 'none' if mode == 'streaming' else 'all' }
- id: input_type
  label: Input Type
  dtype: enum
  default: float
  options: [float, int8, uint8, unpacked, packed, packed-lsb]
  option_labels: ['Soft, float', 'Soft, signed byte', 'Soft, byte around 128', 'Hard, one bit a byte',
    'Hard, packed high bit first', 'Hard, packed low bit first']
- id: output_type
  label: Output Type
  dtype: enum
  default: unpacked
  options: [unpacked, packed, packed-lsb]
  option_labels: [One bit a byte, 'Packed, high bit first', 'Packed, low bit first']
- id: scale
  label: Scale
  dtype: real
  default: '0'
  hide: ${ 'part' if input_type == 'float' else 'all' }
- id: segment
  label: Segment (bits)
  dtype: int
  default: '0'
  hide: part
- id: report_bits
  label: BER Interval (bits)
  dtype: int
  default: '1000000'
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
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: part

inputs:
- domain: stream
  dtype: ${ 'float' if input_type == 'float' else 'byte' }
  hide: ${ interface == 'pdu' }
- domain: message
  id: pdus
  hide: ${ interface == 'stream' }

outputs:
- domain: stream
  dtype: byte
  hide: ${ interface == 'pdu' }
- domain: message
  id: pdus
  hide: ${ interface == 'stream' }
- domain: message
  id: ber
  optional: true

asserts:
- ${ 0 <= frame_bits <= 16777216 }
- ${ frame_bits > 0 or mode == 'streaming' or interface == 'pdu' }
- ${ 0 <= scale <= 1e30 }
- ${ 0 <= segment <= 8192 and segment % 32 == 0 }
- ${ 1 <= report_bits <= 2**62 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.viterbi_decoder(
        code=${code},
        interface="${interface}",
        mode="${mode}",
        frame_bits=${ 0 if mode == 'streaming' else frame_bits },
        input_type="${input_type}",
        output_type="${output_type}",
        scale=${scale},
        segment=${segment},
        align=${ align if mode == 'streaming' else False },
        report_bits=${report_bits},
        device="${device}",
        threads=${threads},
        length_tag=${length_tag},
    )
  callbacks:
  - set_scale(${scale})
  - set_report_bits(${report_bits})

documentation: |-
  Depunctures and decodes. The first value must be the first of a frame, or of the puncturing
  pattern, unless Find Alignment is on.

  Input:
    A stream or PDUs, with a value for each bit sent. A positive value means 1, as in gr-fec, and
      zero means unknown. A PDU of the wrong length or type is logged and dropped.

  Output:
    The bits, with the input's tags or metadata, and no delay in their numbering. A frame's PDU
      gains the key channel_ber.
    ber: a dict with ber, errors and compared, from encoding the result again.

  Parameters:
    Code: A preset, or the ID of a Convolutional Code block.
    Mode: Terminated frames end in K - 1 zeros. Truncated frames just stop. Tail-biting frames
      start in the state they end in. Streaming has no frames, and PDUs are then its pieces.
    Frame (bits): Before coding, without the tail. For PDUs, 0 allows any length.
    Find Alignment: Finds and follows a stream's symbol pairing, puncturing phase and polarity, as
      after a satellite's demodulator.
    Scale: Floats are multiplied by this and rounded to a signed byte. 0 follows their level.
    Segment (bits): Bits leave this many at a time; a multiple of 32. 0 chooses the fastest, about
      1000 to 2000. Choose less for a slow link.
    BER Interval (bits): The least number of coded bits between two ber messages.
    Device: Automatic takes the GPU only where it is faster: for streams of signed bytes.
    CPU Threads: Results depend on neither this nor the device.
    Length Tag: The key of a tagged stream's packet lengths, which are corrected.

file_format: 1
