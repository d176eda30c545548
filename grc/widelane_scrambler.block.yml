id: widelane_scrambler
label: Scrambler
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: preset
  label: Standard
  dtype: enum
  default: ccsds
  options: ['802.11', dvb, dvb-ts, ccsds, custom, gnuradio]
  option_labels: ['802.11', DVB sequence, DVB transport stream, CCSDS, Custom, As GNU Radio's scramblers]
- id: self_synchronising
  label: Kind
  dtype: enum
  default: 'False'
  options: ['False', 'True']
  option_labels: [Additive, Self-synchronising]
  hide: ${ 'none' if preset in ('custom', 'gnuradio') else 'all' }
- id: polynomial
  label: Polynomial
  dtype: string
  default: x^7 + x^4 + 1
  hide: ${ 'none' if preset == 'custom' else 'all' }
- id: seed
  label: Seed
  dtype: hex
  default: '0x7F'
  hide: ${ 'none' if preset in ('custom', '802.11') else 'all' }
- id: delay
  label: Delay (bits)
  dtype: int
  default: '0'
  hide: ${ 'part' if preset == 'custom' else 'all' }
- id: gnuradio
  label: Mask, Seed, Length
  dtype: raw
  default: (0x8A, 0x7F, 7)
  hide: ${ 'none' if preset == 'gnuradio' else 'all' }
- id: packing
  label: Packing
  dtype: enum
  default: packed
  options: [unpacked, packed, packed-lsb]
  option_labels: [One bit a byte, 'Packed, high bit first', 'Packed, low bit first']
- id: period_bits
  label: Reset Every (bits)
  dtype: int
  default: '0'
  hide: ${ 'all' if preset == 'dvb-ts' else 'none' }
- id: reset_tag
  label: Reset Tag
  dtype: string
  default: ''

inputs:
- domain: stream
  dtype: byte
- domain: message
  id: reset
  optional: true

outputs:
- domain: stream
  dtype: byte

asserts:
- ${ 0 <= delay <= 32 }
- ${ 0 <= period_bits <= 2**62 }
- ${ seed != 0 or preset not in ('custom', '802.11') or (preset == 'custom' and self_synchronising == 'True') }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.scrambler(
    % if preset == 'custom':
        polynomial=${polynomial},
        delay=${delay},
    % elif preset == 'gnuradio':
        gnuradio=${gnuradio},
    % else:
        preset="${preset}",
    % endif
    % if preset in ('custom', '802.11'):
        seed=${seed},
    % endif
    % if preset in ('custom', 'gnuradio'):
        self_synchronising=${self_synchronising},
    % endif
        packing="${packing}",
        period_bits=${ 0 if preset == 'dvb-ts' else period_bits },
        reset_tag=${reset_tag},
    )
  callbacks:
  - set_period_bits(${ 0 if preset == 'dvb-ts' else period_bits })

documentation: |-
  Adds a pseudo-random sequence (additive), or divides by a polynomial (self-synchronising).

  Input:
    Bytes.
    reset: a dict. The seed is loaded just before its bit, counted from the start of the stream,
      or at once without that key. An optional seed replaces the seed.

  Output:
    As many bytes, with the same tags.

  Parameters:
    Standard: DVB transport stream starts on a sync byte, inverts one in eight, and leaves the
      others alone. 802.11 sends the low bit of a byte first; DVB and CCSDS the high bit.
    Polynomial: Up to degree 32. A term x^t taps the bit that entered the register t steps ago.
    Seed: Bit t - 1 starts in stage t. An additive scrambler's may not be zero.
    Delay (bits): The output is taken this many stages after the feedback.
    Mask, Seed, Length: As typed into GNU Radio's blocks. Its additive scrambler with 8 bits a
      byte packs the low bit first.
    Reset Every (bits): Counted from the last reset of any kind. 0 is never.
    Reset Tag: Resets at the tagged byte. A dict as the tag's value may give a bit within the
      byte, and a seed.

file_format: 1
