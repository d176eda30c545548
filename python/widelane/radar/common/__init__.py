"""What both kinds of imaging share: waveforms, grids and images."""
