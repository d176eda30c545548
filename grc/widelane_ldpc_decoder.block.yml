id: widelane_ldpc_decoder
label: LDPC Decoder
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: standard
  label: Standard
  dtype: enum
  default: dvbt2
  options: [dvbt2, dvbs2]
  option_labels: [DVB-T2, DVB-S2]
- id: frame
  label: Frame
  dtype: enum
  default: normal
  options: [normal, short]
  option_labels: [Normal, Short]
- id: rate
  label: Rate
  dtype: enum
  default: 2/3
  options: [1/4, 1/3, 2/5, 1/2, 3/5, 2/3, 3/4, 4/5, 5/6, 8/9, 9/10]
- id: bch
  label: BCH Too
  dtype: bool
  default: 'True'
- id: packed
  label: Packed
  dtype: bool
  default: 'False'
- id: are_ratios
  label: Input Is LLRs
  dtype: bool
  default: 'False'
  hide: part
- id: iterations
  label: Iterations
  dtype: int
  default: '100'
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
  dtype: float

outputs:
- domain: stream
  dtype: byte

asserts:
- ${ 1 <= iterations <= 1000 }
- ${ 1 <= threads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.ldpc_decoder(
        standard="${standard}",
        frame="${frame}",
        rate="${rate}",
        bch=${bch},
        packed=${packed},
        are_ratios=${are_ratios},
        iterations=${iterations},
        device="${device}",
        threads=${threads},
    )

documentation: |-
  Decodes the LDPC and BCH codes of DVB-T2 and DVB-S2.

  Input:
    Soft bits of any level, in which a one is positive. They must start with a word.

  Output:
    Each word's message. Its first item has the tag ldpc_ok, and the tags of its soft bits.

  Parameters:
    Standard, Frame, Rate: Name the code. DVB-T2 has normal 1/2 to 5/6 and short 1/4 to 5/6, and
      DVB-S2 all but short 9/10.
    BCH Too: Goes on through the outer code, and gives the baseband frame.
    Packed: Bytes with the high bit first. Otherwise there is a bit to a byte, as in gr-dtv.
    Input Is LLRs: Takes the values as they are, without finding their level.
    Iterations: The most that a word may take.

file_format: 1
