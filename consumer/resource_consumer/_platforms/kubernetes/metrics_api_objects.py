"""The objects that put our metrics API into a cluster."""

import base64
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ..._kube.api import Object
from ..._kube.metrics_api_names import PORT, SCALED_KINDS, TLS_FOLDER, VERSIONS
from .objects import MANAGED, RBAC, make, metadata, restricted_pod, role_binding
from .permissions import Permission, role_rules

NAME = "resource-consumer-metrics"  # of the namespace, and of everything else
_LABELS = {"app.kubernetes.io/name": NAME}
_NEEDS = [
    Permission("list", "", "pods"),
    Permission("get", "", "services"),
    *(Permission("get", "apps", f"{kind}/scale") for kind in SCALED_KINDS),
    Permission("create", "authorization.k8s.io", "subjectaccessreviews"),
]


def new_secret() -> Object:
    """Make a Secret with a self-signed certificate. As the caBundle, it vouches for this one server and no other."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, NAME)])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # the cluster's clock may be behind ours
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(f"{NAME}.{NAME}.svc")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    files = {
        "tls.crt": certificate.public_bytes(pem),
        "tls.key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }
    data = {file: base64.b64encode(content).decode() for file, content in files.items()}
    return make("v1", "Secret", metadata(NAME, NAME), type="kubernetes.io/tls", data=data)


def access_objects() -> list[Object]:
    """Make the server's roles and bindings. They lie outside its namespace, so deleting that does not remove them."""
    reader = "extension-apiserver-authentication-reader"
    return [
        make(f"{RBAC}/v1", "ClusterRole", metadata(NAME), rules=role_rules(_NEEDS)),
        role_binding(metadata(NAME), "ClusterRole", NAME, NAME, NAME),
        role_binding(metadata(NAME, "kube-system"), "Role", reader, NAME, NAME),
    ]


def server_objects(image: str) -> list[Object]:
    container = {
        "name": "metrics-api",
        "image": image,
        "command": ["python", "-m", "resource_consumer._metrics_api"],
        "resources": {"requests": {"cpu": "20m", "memory": "96Mi"}},
        "readinessProbe": {
            "httpGet": {"path": "/healthz", "port": PORT, "scheme": "HTTPS"},
            "periodSeconds": 2,
            "timeoutSeconds": 5,
        },
        "volumeMounts": [{"name": "tls", "mountPath": TLS_FOLDER, "readOnly": True}],
    }
    volumes = [{"name": "tls", "secret": {"secretName": NAME}}]
    pod = restricted_pod([container], serviceAccountName=NAME, volumes=volumes, terminationGracePeriodSeconds=5)
    # One replica, also during an update: the leases are in its memory.
    deployment = {
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": _LABELS},
        "template": {"metadata": {"labels": MANAGED | _LABELS}, "spec": pod},
    }
    return [
        make("v1", "ServiceAccount", metadata(NAME, NAME)),
        make(
            "v1",
            "Service",
            metadata(NAME, NAME),
            spec={"selector": _LABELS, "ports": [{"port": 443, "targetPort": PORT}]},
        ),
        make("apps/v1", "Deployment", metadata(NAME, NAME), spec=deployment),
    ]


def api_services(groups: Iterable[str], secret: Object, labels: dict[str, str] | None = None) -> list[Object]:
    return [
        make(
            "apiregistration.k8s.io/v1",
            "APIService",
            metadata(f"{VERSIONS[group]}.{group}", labels=labels),
            spec={
                "group": group,
                "version": VERSIONS[group],
                "service": {"name": NAME, "namespace": NAME},
                "caBundle": secret["data"]["tls.crt"],
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            },
        )
        for group in groups
    ]
