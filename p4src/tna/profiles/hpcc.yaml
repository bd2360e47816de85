about: HPCC's stamps
tofino: 1
features: [hpcc]
stages: 8
