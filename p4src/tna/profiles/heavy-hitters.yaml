about: Heavy hitters
tofino: 2
features: [heavy_hitters]
stages: 14
