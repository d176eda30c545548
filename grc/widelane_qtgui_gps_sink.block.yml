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
  label: Signals
  dtype: enum
  default: auto
  options: [auto, l1ca, e1, b1c, 'l1ca,e1', 'l5,e5a', l5, e5a,
    'l1ca,l5', 'e1,e5a', 'l1ca,e1,l5,e5a']
  option_labels: [All, L1 C/A, E1, B1C, L1 C/A and E1, L5 and E5a, L5, E5a,
    L1 C/A and L5, E1 and E5a, All but B1C]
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
- ${ 0 <= prn <= 463 }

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
    Beam of PRN: Whose pattern to show, with 300 added for Galileo and 400 for BeiDou. 0 takes the
      strongest.
    Signals: As given to the receiver. The pattern is that of their first band.

file_format: 1
