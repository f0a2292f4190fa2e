"""KEDA on a cluster: deploying a ScaledObject that reads our values, and following what its operator does."""
