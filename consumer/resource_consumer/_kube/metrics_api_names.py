"""What the server and its installer have to agree on."""

CUSTOM_GROUP = "custom.metrics.k8s.io"
EXTERNAL_GROUP = "external.metrics.k8s.io"
VERSIONS = {CUSTOM_GROUP: "v1beta2", EXTERNAL_GROUP: "v1beta1"}
TRIGGER_PORT = 8080
CONNECTION_PORT = 6379  # of the same pod, for a trigger that stands for connecting to a source
PORT = 8443
TLS_FOLDER = "/tls"
# A lease goes to .../namespaces/NAMESPACE/drivers/v1/leases/OWNER, which to RBAC is an update of this.
LEASES_RESOURCE = "drivers/leases"
SCALED_KINDS = ("deployments", "replicasets", "statefulsets")


def root(group: str) -> str:
    return f"/apis/{group}/{VERSIONS[group]}"
