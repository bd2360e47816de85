"""End hosts: a NIC that takes turns among flows, and the transports that fill them."""
