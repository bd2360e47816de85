"""The arithmetic of load balancing, apart from any switch."""
