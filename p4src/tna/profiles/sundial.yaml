about: Sundial
tofino: 1
features: [sundial]
stages: 12
