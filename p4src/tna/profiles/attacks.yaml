about: Port scans and NTP amplification
tofino: 2
features: [attacks]
stages: 19
