title: gr-widelane
version: 0.1.0
brief: Fast, complete receivers on CPU vector units and NVIDIA GPUs
tags: [sdr, gps, gnss, anti-jam, beamforming, dvb-t, viterbi, ofdm, sar, mmwave, 802.11, cuda, simd]
author:
  - The gr-widelane maintainers
copyright_owner:
  - The gr-widelane maintainers
license: GPL-3.0-or-later
gr_supported_version: ["3.10"]
description: |-
  An anti-jam GPS receiver for antenna arrays of 1 to 24 elements, with general-purpose
  covariance, MVDR and beamformer blocks, an array simulator and a command line. Also a DVB-T
  receiver that needs no settings, SAR and millimetre-wave imaging, a stream language with an
  802.11a/g PHY, and Viterbi, scrambler and FFT blocks.
