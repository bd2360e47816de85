about: AFQ, on a ring of 4 queues that the data plane rotates by pauses
tofino: 2
features: [scheduler, pauses]
stages: 15
