"""FlowRadar (Li et al., NSDI 2016), as pure functions: see docs/decoders.md."""
