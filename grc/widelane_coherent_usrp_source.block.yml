id: widelane_coherent_usrp_source
label: Coherent USRP Source
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: sample_type
  label: Output Type
  dtype: enum
  default: sc16
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: channels
  label: Channels
  dtype: int
  default: '4'
- id: address
  label: Device Address
  dtype: string
  default: ''
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: samp_rate
- id: frequency_hz
  label: Centre Frequency (Hz)
  dtype: real
  default: '1575.42e6'
- id: gain_db
  label: Gain (dB)
  dtype: real
  default: '30'
- id: reference
  label: 10 MHz and PPS
  dtype: enum
  default: external
  options: [external, gpsdo, internal]
  option_labels: [External, GPSDO, Internal]
- id: lo_sharing
  label: LO Sharing
  dtype: enum
  default: 'none'
  options: ['none', external, twinrx]
  option_labels: [None, External LO, TwinRX]
  hide: part
- id: antennas
  label: Antennas
  dtype: raw
  default: '[]'
  hide: part
- id: subdevices
  label: Subdevices
  dtype: string
  default: ''
  hide: part
- id: lo_offset_hz
  label: LO Offset (Hz)
  dtype: real
  default: '0'
  hide: part

outputs:
- domain: stream
  dtype: ${ sample_type }
  multiplicity: ${ channels }

asserts:
- ${ 1 <= channels <= 64 }
- ${ 1 <= rate_hz <= 1e10 }
- ${ 0 <= frequency_hz <= 1e11 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.coherent_usrp_source(
        sample_type="${sample_type}",
        channels=${channels},
        address=${address},
        rate_hz=${rate_hz},
        frequency_hz=${frequency_hz},
        gain_db=${gain_db},
        reference="${reference}",
        lo_sharing="${lo_sharing}",
        antennas=${antennas},
        subdevices=${subdevices},
        lo_offset_hz=${lo_offset_hz},
    )
  callbacks:
  - set_gain_db(${gain_db})

documentation: |-
  One or more USRPs as one array: they share a clock, take UTC on one PPS edge, and are tuned on
  one clock tick. It stops with the cause if a reference does not lock or the rate is not exact.

  Input:
    None.

  Output:
    One stream for each channel, with UHD's rx_time tags at the start and after each overflow.

  Parameters:
    Device Address: As UHD takes it. Several radios are addr0=...,addr1=...
    Gain (dB): Of every channel. Leave room for the strongest jammer.
    10 MHz and PPS: Several radios need External. UTC comes from the GPSDO, or else this computer.
      If the GPSDO has no lock, a receiver takes the time from the signal.
    LO Sharing: For daughterboards whose oscillators can be cabled together.
    Antennas: A list with one port name, such as ['RX2'], or one for each channel.
    Subdevices: Of each radio, such as A:0 B:0.
    LO Offset (Hz): Moves the oscillator's leakage out of the band.

file_format: 1
