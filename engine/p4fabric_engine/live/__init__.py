"""Real time: the same switches, links and hosts, on the clock and on Linux interfaces."""
