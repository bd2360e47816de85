about: CoDel
tofino: 1
features: [codel]
stages: 11
