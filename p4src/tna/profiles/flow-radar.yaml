about: FlowRadar, two banks of 50,000 flows
tofino: 1
features: [flow_radar]
stages: 12
