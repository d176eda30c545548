"""From pulses to pixels.

What is imaged is described by waveform, history, grid, beam and settings. A job cuts that into
pieces, and a worker takes each through range compression (compress) and back-projection
(projector).
"""
