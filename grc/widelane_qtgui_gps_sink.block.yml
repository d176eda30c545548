id: widelane_qtgui_gps_sink
label: QT GUI GPS Sink
category: '[Widelane]/GPS'
flags: [python]

parameters:
- id: positions_m
  label: Element Positions (m)
  dtype: raw
  default: '[]'
  hide: part
- id: prn
  label: Beam of PRN
  dtype: int
  default: '0'
- id: signal
  label: Signal
  dtype: enum
  default: l1ca
  options: [l1ca, l5]
  option_labels: [L1 C/A, L5]
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- domain: message
  id: fix
  optional: true
- domain: message
  id: observations
  optional: true
- domain: message
  id: status
  optional: true

asserts:
- ${ 0 <= prn <= 32 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.qtgui_gps_sink(
        positions_m=${positions_m},
        prn=${prn},
        signal="${signal}",
    )
    <% win = f"self._{id}_win" %>${win} = self.${id}.qwidget()
    ${gui_hint() % win}
  callbacks:
  - set_prn(${prn})

documentation: |-
  Shows the sky with its satellites and jammers, the C/N0 of each beam and element, one beam's
  pattern, and the position.

  Input:
    fix, observations, status: from the Anti-Jam GPS Receiver.

  Output:
    None.

  Parameters:
    Element Positions (m): As given to the receiver. The pattern needs them.
    Beam of PRN: Whose pattern to show; 0 takes the strongest.

file_format: 1
