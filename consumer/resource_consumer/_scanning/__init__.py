"""From a workload's manifests or history to findings, evidence and advice."""
