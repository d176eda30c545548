"""The services of a transport stream, as its tables list them (ISO/IEC 13818-1, EN 300 468)."""
