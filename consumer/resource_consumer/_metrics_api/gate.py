"""Who may ask: only the API server, on behalf of a user whom it authorizes.

This follows "Configure the Aggregation Layer" in Kubernetes' documentation. The API server proves itself with a client
certificate from the request-header CA, and names the user in headers. A SubjectAccessReview then decides for that user.
"""

import json
from collections.abc import Mapping
from urllib.parse import unquote

import anyio
from aiohttp import web

from .._kube.api import Api
from .status import StatusError

CONFIGURATION = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
_REVIEW_LIFETIME = 10.0


class Gate:
    def __init__(self, api: Api, configuration: Mapping[str, str]) -> None:
        self._api = api

        def setting(key: str) -> list[str]:
            return json.loads(configuration.get(f"requestheader-{key}") or "null") or []

        self._allowed_names = setting("allowed-names")
        self._user_headers = setting("username-headers")
        self._group_headers = setting("group-headers")
        self._extra_prefixes = setting("extra-headers-prefix")
        self._allowed: set[str] = set()
        self._allowed_until = 0.0

    def authenticate(self, request: web.Request) -> None:
        # TLS has already refused any certificate that the request-header CA did not sign.
        certificate = request.get_extra_info("peercert") or {}
        names = [value for part in certificate.get("subject", ()) for key, value in part if key == "commonName"]
        if not certificate or (self._allowed_names and not set(names) & set(self._allowed_names)):
            raise StatusError(401, "only the Kubernetes API server may call this: ask it for the metrics")

    async def authorize(self, request: web.Request, **attributes: str) -> None:
        headers = request.headers
        user = next((headers[name] for name in self._user_headers if headers.get(name)), None)
        if user is None:
            raise StatusError(401, "the request names no user")
        spec = {
            "user": user,
            "groups": [group for name in self._group_headers for group in headers.getall(name, [])],
            "extra": {
                unquote(name[len(prefix) :].lower()): headers.getall(name)
                for prefix in self._extra_prefixes
                for name in headers
                if name.lower().startswith(prefix.lower())
            },
            "resourceAttributes": attributes,
        }
        if anyio.current_time() > self._allowed_until:
            self._allowed = set()
            self._allowed_until = anyio.current_time() + _REVIEW_LIFETIME
        key = json.dumps(spec)
        if key in self._allowed:
            return
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
        answer = await self._api.create(review)
        if not answer["status"]["allowed"]:
            raise StatusError(403, f"{user} may not {attributes['verb']} {attributes['resource']} here")
        self._allowed.add(key)
