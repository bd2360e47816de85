"""Virtual time: events, links, and the loop that runs switches and hosts."""
