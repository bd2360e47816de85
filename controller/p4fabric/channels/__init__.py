"""The election of a primary among controllers that share switches, and its channels."""
