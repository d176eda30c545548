id: widelane_wifi_receiver
label: Wi-Fi Receiver
category: '[Widelane]/Wi-Fi'
flags: [python]

parameters:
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
- id: sample_type
  label: Input Type
  dtype: enum
  default: fc32
  options: [fc32, sc16]
  option_labels: [Complex float32, Complex int16]
  hide: part
- id: frequency_hz
  label: Centre Frequency (Hz)
  dtype: real
  default: '0'
  hide: part
- id: keep_fcs
  label: Keep FCS
  dtype: bool
  default: 'False'
  hide: part
- id: keep_bad
  label: Keep Bad Frames
  dtype: bool
  default: 'False'
  hide: part

inputs:
- domain: stream
  dtype: ${ 'complex' if sample_type == 'fc32' else 'sc16' }

outputs:
- domain: message
  id: mac_out

asserts:
- ${ 5e6 <= rate_hz <= 500e6 }
- ${ bandwidth_hz in (0, 20e6, 10e6, 5e6) }
- ${ bandwidth_hz <= rate_hz }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.wifi_receiver(
        rate_hz=${rate_hz},
        bandwidth_hz=${bandwidth_hz} or None,
        sample_type="${sample_type}",
        frequency_hz=${frequency_hz},
        keep_fcs=${keep_fcs},
        keep_bad=${keep_bad},
    )

documentation: |-
  An OFDM receiver for 802.11a, g and p at all eight rates, and for 802.11n at MCS 0 to 7. It needs
  no threshold or gain setting.

  Input:
    Complex samples, with the channel at their middle.

  Output:
    mac_out: A PDU for each frame, as from gr-ieee802-11's WiFi Decode MAC.

  Parameters:
    Bandwidth (Hz): The channel's width. 0 takes the widest that the sample rate holds.
    Frequency: Only copied to the PDUs, as nominal frequency.
    Keep FCS: Leaves the checksum on the frame.
    Keep Bad Frames: Also sends those whose checksum fails, with fcs_ok false.

file_format: 1
