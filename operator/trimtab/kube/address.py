"""Where the webhook listens and the API server reaches it."""

import re
from dataclasses import dataclass

_FORM = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9.-]{1,253})):([0-9]{1,5})")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not (match := _FORM.fullmatch(text)) or not 0 < int(match[3]) < 2**16:
            raise ValueError(f"{text!r} is not HOST:PORT, such as 10.0.0.5:8443")
        if (host := match[1] or match[2]) in ("0.0.0.0", "::"):
            raise ValueError(f"the API server cannot dial {host}; give an address of this machine")
        return cls(host, int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
