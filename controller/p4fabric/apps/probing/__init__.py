"""The apps that have hosts probe the fabric."""
