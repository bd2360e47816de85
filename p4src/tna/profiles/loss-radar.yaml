about: LossRadar, 3 x 256 cells in each bank of each of 32 ports
tofino: 1
features: [loss_radar]
stages: 12
