about: INT with a stack of 64 bytes, and HPCC's stamps
tofino: 1
features: [int, hpcc]
stages: 12
