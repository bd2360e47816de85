about: AFQ by pauses and FlowRadar, as in their own profiles
tofino: 2
features: [scheduler, pauses, flow_radar]
stages: 16
