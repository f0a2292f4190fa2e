"""Reading workloads' histories from a Prometheus that has kube-state-metrics and cAdvisor."""
