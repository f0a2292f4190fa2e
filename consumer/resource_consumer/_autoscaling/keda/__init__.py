"""KEDA: a ScaledObject, the HPA that it makes, and the operator that takes a workload to zero and back."""
