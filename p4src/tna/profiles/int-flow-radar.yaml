about: INT, HPCC and FlowRadar, as in their own profiles
tofino: 2
features: [int, hpcc, flow_radar]
