about: FastLane's drop notices, with packet scatter
tofino: 2
features: [fastlane, scatter]
stages: 12
