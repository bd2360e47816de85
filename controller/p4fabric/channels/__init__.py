"""`Channel`s over gRPC, and the election of a primary among controllers that share switches."""
