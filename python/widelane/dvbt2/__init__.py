"""DVB-T2 (EN 302 755). The receivers in widelane.dvbt use it when they find such a signal."""
