about: AFQ on a ring of 4 queues that the controller rotates, 2 x 2,048 cells for each of 32 ports
tofino: 1
features: [scheduler]
stages: 12
