id: widelane_frame_finder
label: Frame Finder
category: '[Widelane]/Coding'
flags: [python]

parameters:
- id: frame_bytes
  label: Frame (bytes)
  dtype: int
  default: '255'
- id: sync_word
  label: Sync Word
  dtype: string
  default: 1ACFFC1D
- id: sync_errors
  label: Sync Errors
  dtype: int
  default: '3'

inputs:
- domain: stream
  dtype: byte

outputs:
- domain: message
  id: pdus

asserts:
- ${ 1 <= frame_bytes <= 65536 }
- ${ 0 <= sync_errors <= 16 }

templates:
  imports: |-
    from gnuradio import widelane
    widelane.exit_on_failure()
  make: |-
    widelane.frame_finder(
        frame_bytes=${frame_bytes},
        sync_word=${sync_word},
        sync_errors=${sync_errors},
    )

documentation: |-
  Cuts frames of one length out of a stream of bits, wherever their sync word is.

  Input:
    One bit a byte, of either polarity.

  Output:
    pdus: The bytes after each sync word, high bit first, and put right if the word was inverted.
      The metadata has bit, sync_errors and is_inverted.

  Parameters:
    Frame (bytes): Without the sync word.
    Sync Word: 1 to 16 bytes in hexadecimal, in quotes.
    Sync Errors: How many of its bits may be wrong, up to an eighth of them.

file_format: 1
