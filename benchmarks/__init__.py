"""The trade workload on quorumbus and on Restate, under one harness: `make bench`."""
