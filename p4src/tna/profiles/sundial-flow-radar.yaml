about: Sundial, FlowRadar and HPCC, as in their own profiles
tofino: 2
features: [sundial, flow_radar, hpcc]
stages: 17
