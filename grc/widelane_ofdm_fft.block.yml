id: widelane_ofdm_fft
label: OFDM FFT
category: '[Widelane]/OFDM'
flags: [python]

parameters:
- id: fft_size
  label: FFT Size
  dtype: int
  default: '2048'
- id: forward
  label: Direction
  dtype: enum
  default: 'True'
  options: ['True', 'False']
  option_labels: [Forward, Inverse]
- id: window
  label: Window
  dtype: real_vector
  default: '[]'
- id: shift
  label: Shift
  dtype: bool
  default: 'True'
  hide: ${ 'all' if len(carriers) else 'none' }
- id: guard
  label: Guard (samples)
  dtype: int
  default: '0'
- id: offset
  label: Offset (carriers)
  dtype: real
  default: '0'
  hide: ${ 'none' if forward == 'True' else 'all' }
- id: carriers
  label: Carriers
  dtype: raw
  default: '[]'
- id: device
  label: Device
  dtype: enum
  default: auto
  options: [auto, cpu, cuda]
  option_labels: [Automatic, CPU, GPU (CUDA)]
  hide: part
- id: nthreads
  label: CPU Threads
  dtype: int
  default: '1'
  hide: part

inputs:
- domain: stream
  dtype: complex
  vlen: ${ fft_size + guard if forward == 'True' else len(carriers) or fft_size }
- domain: message
  id: offset
  optional: true
  hide: ${ forward != 'True' }

outputs:
- domain: stream
  dtype: complex
  vlen: ${ (len(carriers) or fft_size) if forward == 'True' else fft_size + guard }

asserts:
- ${ 1 <= fft_size <= 4194304 }
- ${ 0 <= guard <= fft_size }
- ${ forward != 'True' or abs(offset) <= fft_size }
- ${ len(window) in (0, fft_size if forward == 'True' else len(carriers) or fft_size) }
- ${ 1 <= nthreads <= 256 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
    from gnuradio.fft import window
  make: |-
    widelane.ofdm_fft(
        fft_size=${fft_size},
        forward=${forward},
        window=${window},
        shift=${shift},
        nthreads=${nthreads},
        guard=${guard},
        offset=${ offset if forward == 'True' else 0 },
        carriers=${carriers},
        device="${device}",
    )
  callbacks:
  - set_window(${window})
  - set_offset(${ offset if forward == 'True' else 0 })

documentation: |-
  A drop-in for the FFT block, unscaled like it, with the steps that OFDM puts around it. Forward,
  it drops the guard, derotates, transforms and keeps the carriers. Inverse, it places the
  carriers, transforms and adds the guard as a cyclic prefix.

  Input:
    A vector for each symbol.
    offset: a dict with offset and, optionally, the symbol it applies from.

  Output:
    A vector for each symbol, with the same tags.

  Parameters:
    FFT Size: Any. On the GPU, powers of two from 64 to 8192 run as one fused kernel.
    Window: Empty for none. It multiplies the input, after the guard.
    Shift: Orders the bins from the lowest frequency to the highest.
    Offset (carriers): The frequency error to remove, in carrier spacings. The phase runs on
      through guards and changes.
    Carriers: The bins to keep or fill, in order, with 0 at DC: range(-852, 853) for DVB-T 2K.
      Empty for all.
    Device: Automatic takes the GPU if there is one.

file_format: 1
