id: widelane_kraken_source
label: KrakenSDR Source
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: address
  label: Address or File
  dtype: string
  default: tcp://127.0.0.1:5000
- id: sample_type
  label: Output Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: outputs
  label: Outputs
  dtype: int
  default: '5'
- id: carrier_hz
  label: Carrier (Hz)
  dtype: raw
  default: 'None'

outputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ outputs }

asserts:
- ${ 1 <= outputs <= 32 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.kraken_source(
        address=${address},
        sample_type="${sample_type}",
        outputs=${outputs},
        carrier_hz=${carrier_hz},
    )

documentation: |-
  The antennas of a KrakenSDR, from its firmware, Heimdall, whose configuration sets the frequency,
  rate and gain. The flowgraph starts once the radio has calibrated itself.

  Input:
    None.

  Output:
    One stream for each antenna, without the frames of calibration. rx_time tags give the time at
      the start and after each gap.

  Parameters:
    Address or File: Heimdall's IQ server, as tcp://HOST:5000, or a file of its frames.
    Outputs: The number of channels that it sends.
    Carrier (Hz): The frequency to bring to 0 Hz, such as 1575.42e6, if that is not the centre.

file_format: 1
