about: CONGA, and flowlet switching
tofino: 2
features: [conga]
stages: 18
