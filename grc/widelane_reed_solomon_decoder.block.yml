id: widelane_reed_solomon_decoder
label: Reed-Solomon Decoder
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: code
  label: Code
  dtype: raw
  default: '"ccsds"'
  options: ['"ccsds"', '"ccsds-conventional"', '"ccsds-239"', '"ccsds-239-conventional"', '"dvb"']
  option_labels: ['CCSDS (255, 223)', 'CCSDS (255, 223), conventional basis', 'CCSDS (255, 239)',
    'CCSDS (255, 239), conventional basis', 'DVB (204, 188)']
- id: interleaving
  label: Interleaving
  dtype: int
  default: '1'
- id: keep_bad
  label: Keep Bad Frames
  dtype: bool
  default: 'False'
  hide: part

inputs:
- domain: message
  id: pdus

outputs:
- domain: message
  id: pdus

asserts:
- ${ 1 <= interleaving <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.reed_solomon_decoder(
        code=${code},
        interleaving=${interleaving},
        keep_bad=${keep_bad},
    )

documentation: |-
  Corrects frames with any Reed-Solomon code over GF(256).

  Input:
    pdus: A frame's bytes. Its length shows by how much the code is shortened.

  Output:
    pdus: The frame without its parity. Its metadata gains rs_ok and rs_corrected.

  Parameters:
    Code: A preset, or (the field's polynomial, parity bytes, first root, step between roots).
    Interleaving: The number of words in a frame, which take turns byte by byte.
    Keep Bad Frames: Also sends those that could not be corrected, with rs_ok false.

file_format: 1
