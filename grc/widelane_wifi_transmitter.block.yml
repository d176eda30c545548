id: widelane_wifi_transmitter
label: Wi-Fi Transmitter
category: '[Widelane]/Wi-Fi'
flags: [python]

parameters:
- id: mbps
  label: Rate
  dtype: real
  default: '6'
  options: [6, 9, 12, 18, 24, 36, 48, 54]
  option_labels: [6 Mbit/s, 9 Mbit/s, 12 Mbit/s, 18 Mbit/s, 24 Mbit/s, 36 Mbit/s, 48 Mbit/s, 54
    Mbit/s]
- id: rate_hz
  label: Sample Rate (Hz)
  dtype: real
  default: 'samp_rate'
- id: bandwidth_hz
  label: Bandwidth (Hz)
  dtype: real
  default: '0'
  options: ['0', 20e6, 10e6, 5e6]
  option_labels: [Widest that fits, 20 MHz, 10 MHz (802.11p), 5 MHz (802.11p)]
- id: add_fcs
  label: Add FCS
  dtype: bool
  default: 'False'
- id: rms
  label: RMS Level
  dtype: real
  default: '0.2'
  hide: part
- id: gap_s
  label: Gap (s)
  dtype: real
  default: '16e-6'
  hide: part

inputs:
- domain: message
  id: mac_in

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ 5e6 <= rate_hz <= 500e6 }
- ${ bandwidth_hz in (0, 20e6, 10e6, 5e6) }
- ${ bandwidth_hz <= rate_hz }
- ${ 1.5 <= mbps <= 54 }
- ${ 1e-6 <= rms <= 1e6 }
- ${ 0 <= gap_s <= 0.1 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.wifi_transmitter(
        mbps=${mbps},
        rate_hz=${rate_hz},
        bandwidth_hz=${bandwidth_hz} or None,
        add_fcs=${add_fcs},
        rms=${rms},
        gap_s=${gap_s},
    )
  callbacks:
  - set_mbps(${mbps})

documentation: |-
  An 802.11a/g/p OFDM transmitter.

  Input:
    mac_in: A PDU of 1 to 4095 bytes, as from gr-ieee802-11's WiFi MAC. Its key encoding, from 0 to
      7, overrides the rate.

  Output:
    A burst for each, tagged packet_len.

  Parameters:
    Bandwidth (Hz): The channel's width. 0 takes the widest that the sample rate holds.
    Rate: In Mbit/s. At 10 or 5 MHz, type a half or a quarter of one in the menu.
    Add FCS: For PDUs that lack their checksum.
    RMS Level: At 0.2, peaks stay within a radio's full scale.
    Gap: Silence after each frame.

file_format: 1
