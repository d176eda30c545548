id: widelane_convolutional_encoder
label: Convolutional Encoder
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
- id: input_type
  label: Input Type
  dtype: enum
  default: unpacked
  options: [unpacked, packed, packed-lsb]
  option_labels: [One bit a byte, 'Packed, high bit first', 'Packed, low bit first']
- id: output_type
  label: Output Type
  dtype: enum
  default: unpacked
  options: [unpacked, packed, packed-lsb]
  option_labels: [One bit a byte, 'Packed, high bit first', 'Packed, low bit first']
- id: length_tag
  label: Length Tag
  dtype: string
  default: packet_len
  hide: part

inputs:
- domain: stream
  dtype: byte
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

asserts:
- ${ 0 <= frame_bits <= 16777216 }
- ${ frame_bits > 0 or mode == 'streaming' or interface == 'pdu' }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.convolutional_encoder(
        code=${code},
        interface="${interface}",
        mode="${mode}",
        frame_bits=${ 0 if mode == 'streaming' else frame_bits },
        input_type="${input_type}",
        output_type="${output_type}",
        length_tag=${length_tag},
    )

documentation: |-
  Encodes and punctures. The register starts at zero, and puncturing restarts with each frame.

  Input:
    A stream of bytes, or PDUs of bytes. A PDU of the wrong length or type is logged and dropped.

  Output:
    The coded bits, with the input's tags or metadata. Zeros fill a PDU's last byte, and an
      incomplete frame at the end of a stream.

  Parameters:
    Code: A preset, or the ID of a Convolutional Code block.
    Mode: Terminated frames end in K - 1 zeros. Truncated frames just stop. Tail-biting frames
      start in the state they end in. Streaming has no frames, and PDUs are then its pieces.
    Frame (bits): Before coding, without the tail. For PDUs, 0 allows any length.
    Length Tag: The key of a tagged stream's packet lengths, which are corrected.

file_format: 1
