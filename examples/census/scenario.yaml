# Flows, their sizes and the standing queue at each port, from the building blocks in p4src/lib.
topology:
  star: {hosts: 21, rate: 10Gbps, delay: 1us}
program: census.json
apps: [census.py]
transport: dctcp
duration: 5ms
traffic:
  - incast: {senders: 20, size: 10MB, dst: h1}
  - udp: {src: h2, dst: h21, rate: 2Gbps}
