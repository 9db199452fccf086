"""Requests to the API server: raw JSON, a timeout on each, and errors that name what failed."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3
from kubernetes.client.rest import RESTClientObject

from trimtab.kube.kubeconfig import Login
from trimtab.model.errors import ClusterError, ForbiddenError

PAGE = 500
CONNECT_TIMEOUT = 5
READ_TIMEOUT = 30
ATTEMPTS = 4
JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Resource:
    group: str
    plural: str
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    version: str = "v1"

    @property
    def path(self) -> str:
        root = ("apis", self.group, self.version) if self.group else ("api", "v1")
        scope = ("namespaces", self.namespace) if self.namespace else ()
        parts = (*root, *scope, self.plural, self.name, self.subresource)
        return "".join(f"/{quote(part, safe='')}" for part in parts if part)

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.plural, self.subresource)))
        group = f".{self.group}" if self.group else ""
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{what}{group}{f' {self.name}' if self.name else ''}{where}"


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class Status(msgspec.Struct):
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


@dataclass(frozen=True)
class Response:
    action: str
    code: int
    body: bytes
    retry_after: float | None

    @property
    def status(self) -> Status:
        try:
            return msgspec.json.decode(self.body, type=Status)
        except msgspec.DecodeError:  # Throttling and proxies answer in plain text.
            return Status(self.body[:200].decode(errors="replace").strip())

    def checked(self, *also_fine: int) -> "Response":
        if 200 <= self.code < 300 or self.code in also_fine:
            return self
        if self.code == 401:
            raise ClusterError(f"cannot {self.action}: the API server rejects the credentials")
        if self.code == 403:
            raise ForbiddenError(f"not allowed to {self.action}: {self.status.message}")
        raise ClusterError(f"cannot {self.action}: HTTP {self.code} {self.status.message}".strip())

    def decoded(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(self.checked().body, type=shape)
        except msgspec.DecodeError as error:
            raise ClusterError(
                f"cannot {self.action}: the answer makes no sense ({error})"
            ) from None


class _ListMeta(msgspec.Struct):
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    items: list[msgspec.Raw] | None
    metadata: _ListMeta


class _Access(msgspec.Struct):
    allowed: bool = False


class _AccessReview(msgspec.Struct):
    status: _Access


class ListExpiredError(ClusterError):
    """The pages so far belong to a state that the API server has forgotten."""


class Api:
    def __init__(self, login: Login) -> None:
        self.login = login
        self._pool: urllib3.PoolManager = RESTClientObject(login.configuration).pool_manager
        if login.host.startswith("https"):
            self._pool.connection_pool_kw["ssl_context"] = login.tls_context()
        self._agent = f"trimtab/{version('trimtab')}"
        if not login.configuration.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    def send(
        self,
        verb: str,
        resource: Resource,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        media: str = JSON,
        timeout: float = READ_TIMEOUT,
    ) -> Response:
        """One attempt. Raises only when no answer comes."""
        host, action = self.login.host, f"{verb} {resource}"
        headers = {"Accept": JSON, "Content-Type": media, "User-Agent": self._agent}
        try:
            answer = self._pool.request(
                _METHODS.get(verb, "GET"),
                f"{host}{resource.path}?{urlencode(query or {})}",
                body=None if body is None else msgspec.json.encode(body),
                headers=headers | {"Accept-Encoding": "gzip"} | self.login.credentials(),
                timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT, read=timeout),
                retries=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise ClusterError(f"cannot {action}: no answer from {host} ({cause})") from None
        except ValueError:  # Its text would quote the token.
            raise ClusterError(f"cannot {action}: the credentials are malformed") from None
        wait = answer.headers.get("Retry-After", "")
        return Response(action, answer.status, answer.data, int(wait) if wait.isdecimal() else None)

    def insist(
        self,
        verb: str,
        resource: Resource,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        media: str = JSON,
    ) -> Response:
        """For requests that are harmless to repeat: passing failures are retried for a while."""
        give_up = time.monotonic() + READ_TIMEOUT
        for attempt in range(1, ATTEMPTS):
            pause = 0.25 * 2**attempt
            try:
                response = self.send(verb, resource, body, query, media)
                if response.code != 429 and response.code < 500:
                    return response
                pause = response.retry_after or pause
            except ClusterError:
                if time.monotonic() > give_up:
                    raise
            time.sleep(min(pause, READ_TIMEOUT / ATTEMPTS))
        return self.send(verb, resource, body, query, media)

    def may(self, verb: str, resource: Resource) -> bool:
        attributes = {
            "verb": verb,
            "group": resource.group,
            "resource": resource.plural,
            "subresource": resource.subresource,
            "namespace": resource.namespace,
            "name": resource.name,
        }
        reviews = Resource("authorization.k8s.io", "selfsubjectaccessreviews")
        response = self.insist("create", reviews, {"spec": {"resourceAttributes": attributes}})
        return response.decoded(_AccessReview).status.allowed

    def require(self, verb: str, resource: Resource) -> None:
        """For what must not be found out halfway."""
        if not self.may(verb, resource):
            raise ForbiddenError(f"not allowed to {verb} {resource}")

    def items(self, resource: Resource, **selectors: str) -> Iterator[msgspec.Raw]:
        query = {"limit": PAGE, **selectors}
        while True:
            response = self.insist("list", resource, query=query)
            if response.code == 410:
                raise ListExpiredError(f"cannot {response.action}: the list expired between pages")
            page = response.decoded(_Page)
            yield from page.items or ()
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token
