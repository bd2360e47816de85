about: RCP
tofino: 2
features: [rcp]
stages: 18
