"""The files of the field: NMEA and RINEX."""
