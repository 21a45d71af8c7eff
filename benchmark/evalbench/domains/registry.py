"""Finding a domain by name. Nothing here imports anything heavy until a domain is loaded."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from evalbench.errors import UserError
from evalbench.hashing import digest
from evalbench.source import find_plug_in, package_hash

if TYPE_CHECKING:
    from evalbench.domains.domain import Domain

BUILT_IN = {
    "eye": "evalbench.domains.eye:Eye",
    "photo": "evalbench.domains.photo:Photo",
    "medical": "evalbench.domains.medical:Medical",
}


def require_domain(name: str) -> str:
    """Its module:Class. It is built in, or a package registers it under `evalbench.domains`."""
    return BUILT_IN.get(name) or find_plug_in("domain", name, BUILT_IN).value


def find_domain(name: str) -> "type[Domain]":
    from evalbench.domains.domain import Domain

    target = require_domain(name)
    try:
        kind = resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise UserError(f"The domain {name} cannot be loaded from {target}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Domain)):
        raise UserError(f"The domain {name} names {target}, which must be a subclass of Domain.")
    return kind


def domain_code(name: str) -> str:
    """Changes with the name and, for a package's domain, with the code that the package runs."""
    target = require_domain(name)
    return name if name in BUILT_IN else digest(target, package_hash(target.partition(":")[0]))
