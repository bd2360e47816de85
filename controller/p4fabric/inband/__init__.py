"""In-band network telemetry, apart from any switch: decoding reports, and finding bursts."""
