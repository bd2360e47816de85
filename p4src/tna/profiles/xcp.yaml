about: XCP
tofino: 2
features: [xcp]
stages: 20
