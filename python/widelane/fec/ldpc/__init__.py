"""The LDPC and BCH codes of DVB-S2 and DVB-T2."""
