"""Where this process listens, and how others reach it."""

import re
import socket
from dataclasses import dataclass

from trimtab.model.errors import InputError

_FORM = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9.-]{1,253})):([0-9]{1,5})")


@dataclass(frozen=True)
class Address:
    host: str
    """Empty for every interface."""
    port: int
    service: str = ""
    """If set, the Service in this process's namespace that leads here."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not (match := _FORM.fullmatch(text)) or not 0 < int(match[3]) < 2**16:
            raise ValueError(f"{text!r} is not an address and a port, such as 10.0.0.5:8443")
        if (host := match[1] or match[2]) in ("0.0.0.0", "::"):
            raise ValueError(f"the API server cannot dial {host}; give an address of this machine")
        return cls(host, int(match[3]))

    def __str__(self) -> str:
        host = self.service or self.host
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def listen(self) -> socket.socket:
        both = not self.host and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both or ":" in self.host else socket.AF_INET
        try:
            where = (self.host, self.port)
            return socket.create_server(where, family=family, dualstack_ipv6=both, backlog=512)
        except OSError as error:
            raise InputError(f"cannot listen on {self}: {error}") from None
