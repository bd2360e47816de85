"""An embedded v1model switch, links and end hosts, which execute the output of p4c."""
