# One flow, sprayed over four spines, of which one has a gray link.
topology:
  leaf_spine: {leaves: 2, spines: 4, hosts_per_leaf: 1, rate: 10Mbps, delay: 10us}
program: spray.json
apps: [spray.py]
duration: 1s
traffic:
  - udp: {src: h1, dst: h2, rate: 8Mbps}
faults:
  - random_drop: {link: [leaf1, spine1], rate: 20%}
