id: widelane_stream_program
label: Stream Program
category: '[Widelane]/Stream'
flags: [python]

parameters:
- id: program
  label: Python File
  dtype: file_open
  default: ''
- id: name
  label: Name
  dtype: string
  default: 'program'
- id: arguments
  label: Arguments
  dtype: raw
  default: '[]'
- id: parameters
  label: Parameters
  dtype: raw
  default: None
- id: input_type
  label: Input Type
  dtype: enum
  default: byte
  options: [byte, short, int, float, complex, pdu]
  option_labels: [Byte (bit, int8, uint8), Short (int16, uint16), Int (int32, uint32), Float,
    Complex, PDUs]
- id: output_type
  label: Output Type
  dtype: enum
  default: byte
  options: [byte, short, int, float, complex, pdu, none]
  option_labels: [Byte (bit, int8, uint8), Short (int16, uint16), Int (int32, uint32), Float,
    Complex, PDUs, None]
- id: inputs
  label: Inputs
  dtype: int
  default: 1
  hide: ${ 'all' if input_type == 'pdu' else 'part' }
- id: outputs
  label: Outputs
  dtype: int
  default: 1
  hide: ${ 'all' if output_type in ('pdu', 'none') else 'part' }

inputs:
- domain: stream
  dtype: ${ 'byte' if input_type == 'pdu' else input_type }
  multiplicity: ${ inputs }
  hide: ${ input_type == 'pdu' }
- domain: message
  id: pdus
  hide: ${ input_type != 'pdu' }
- domain: message
  id: parameters
  optional: true

outputs:
- domain: stream
  dtype: ${ 'byte' if output_type in ('pdu', 'none') else output_type }
  multiplicity: ${ outputs }
  hide: ${ output_type in ('pdu', 'none') }
- domain: message
  id: pdus
  hide: ${ output_type != 'pdu' }
- domain: message
  id: control
  optional: true

asserts:
- ${ len(name) > 0 }
- ${ 1 <= inputs <= 64 }
- ${ 1 <= outputs <= 64 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.stream_program(
        program=${program},
        name=${name},
        arguments=${arguments},
        parameters=${parameters},
        input_type="${input_type}",
        output_type="${output_type}",
        inputs=${inputs},
        outputs=${outputs},
    )
  callbacks:
  - set_parameters(${parameters})
  - set_arguments(${arguments})

documentation: |-
  Compiles a program in the stream language (widelane.stream) to native code, and runs it. Errors
  name its file and line.

  Input:
    The items that the program takes. Bits come one to a byte.
    pdus: Each runs the program from its start.
    parameters: A dict, or one (name, value) pair, of the program's parameters.

  Output:
    The items that it emits. Tags pass on if it emits an item to each output for each at an input.
    pdus: What it has emitted at each control value, unless that is 0, and at the end of a PDU.
    control: Each control value, as a number, a uniform vector or a tuple of those.

  Parameters:
    Python File, Name: A stage in that file, or a function that makes one.
    Arguments: A list to call that function with. A change compiles it again, and starts it afresh.
    Parameters: A dict, such as {'gain': gain}, for what the file declares with parameter(). A change
      applies at once, and the program runs on.
    Input Type, Output Type: Must match the program's.
    Inputs, Outputs: The program takes an item from each input in turn, and emits likewise.

file_format: 1
