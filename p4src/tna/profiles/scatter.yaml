about: Packet scatter, and two priorities
tofino: 1
features: [scatter, priorities]
stages: 8
