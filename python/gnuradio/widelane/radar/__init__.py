"""The blocks for SAR and millimetre-wave imaging."""
