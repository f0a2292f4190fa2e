"""The HPA model at work: on a cluster in virtual time, or on real replicas."""
