"""From the records of one band to readings of code, carrier and Doppler."""
