"""From transport packets to a DVB-T signal."""
