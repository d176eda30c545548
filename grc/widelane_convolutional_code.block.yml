id: widelane_convolutional_code
label: Convolutional Code
category: '[Widelane]/Coding'
flags: [show_id, python]

parameters:
- id: preset
  label: Code
  dtype: enum
  default: custom
  options: [custom, dvbt-1/2, dvbt-2/3, dvbt-3/4, dvbt-5/6, dvbt-7/8, 802.11-1/2, 802.11-2/3,
    802.11-3/4, 802.11-5/6, ccsds-1/2, ccsds-2/3, ccsds-3/4, ccsds-5/6, ccsds-7/8, lte-1/3]
  option_labels: [Custom, DVB-T 1/2, DVB-T 2/3, DVB-T 3/4, DVB-T 5/6, DVB-T 7/8, 802.11 1/2,
    802.11 2/3, 802.11 3/4, 802.11 5/6, CCSDS 1/2, CCSDS 2/3, CCSDS 3/4, CCSDS 5/6, CCSDS 7/8,
    LTE 1/3]
- id: constraint
  label: Constraint Length
  dtype: int
  default: '7'
  hide: ${ 'none' if preset == 'custom' else 'all' }
- id: polynomials
  label: Polynomials
  dtype: int_vector
  default: '[0o171, 0o133]'
  hide: ${ 'none' if preset == 'custom' else 'all' }
- id: notation
  label: Notation
  dtype: enum
  default: standard
  options: [standard, gr-fec]
  option_labels: ['Standards: top bit is newest', 'gr-fec: bit 0 is newest']
  hide: ${ 'none' if preset == 'custom' else 'all' }
- id: puncture
  label: Puncturing
  dtype: raw
  default: '"1"'
  hide: ${ 'none' if preset == 'custom' else 'all' }

value: >-
  ${ widelane.convolutional_code(constraint=constraint, polynomials=polynomials, notation=notation,
  puncture=puncture) if preset == 'custom' else widelane.convolutional_code(preset=preset) }

asserts:
- ${ 3 <= constraint <= 9 }
- ${ 2 <= len(polynomials) <= 4 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  var_make: |-
    self.${id} = ${id} = widelane.convolutional_code(
    % if preset == 'custom':
        constraint=${constraint},
        polynomials=${polynomials},
        notation="${notation}",
        puncture=${puncture},
    % else:
        preset="${preset}",
    % endif
    )

documentation: |-
  Describes a convolutional code once, for the Convolutional Encoder and the Viterbi Decoder. A
  catastrophic code is refused.

  Input:
    None; this is a variable.

  Output:
    The code. Type this block's ID into the Code field of the other two.

  Parameters:
    Constraint Length: K, from 3 to 9.
    Polynomials: Two to four, in the order their outputs are sent. A negative one inverts its
      output. Octal needs the prefix 0o.
    Notation: The two are mirror images. The standards' [0o171, 0o133] is gr-fec's [79, 109].
    Puncturing: Ones for the outputs that are sent, in their order ("110110"), or a row for each
      polynomial (["101", "110"]). "1" sends all.

file_format: 1
