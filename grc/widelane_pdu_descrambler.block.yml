id: widelane_pdu_descrambler
label: PDU Descrambler
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: sequence
  label: Sequence
  dtype: string
  default: ccsds
- id: seed
  label: Seed
  dtype: raw
  default: None
  hide: part
- id: delay
  label: Delay (bits)
  dtype: int
  default: '0'
  hide: part
- id: packing
  label: Packing
  dtype: enum
  default: packed
  options: [unpacked, packed, packed-lsb]
  option_labels: [One bit a byte, 'Packed, high bit first', 'Packed, low bit first']

inputs:
- domain: message
  id: pdus

outputs:
- domain: message
  id: pdus

asserts:
- ${ 0 <= delay <= 32 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.pdu_descrambler(
        sequence=${sequence},
        seed=${seed},
        delay=${delay},
        packing="${packing}",
    )

documentation: |-
  Adds a scrambler's sequence to each PDU, from its seed on. It therefore also scrambles.

  Input:
    pdus: PDUs of bytes, of any length.

  Output:
    pdus: As many bytes, with the same metadata.

  Parameters:
    Sequence: ccsds, 802.11, dvb or dvb-ts; or a polynomial such as x^9 + x^5 + 1.
    Seed: Bit t - 1 starts in stage t. None takes the standard's.
    Delay (bits): For a polynomial, the output is taken this many stages after the feedback.

file_format: 1
