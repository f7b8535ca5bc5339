"""Checks a specification, and binds it to RPC-over-RDMA: its bulk fields and reply bounds."""

from __future__ import annotations

import re

from extents import Measure
from model import (
    Declaration,
    Definition,
    Shape,
    Specification,
    Struct,
    Typedef,
    Union,
    Unsupported,
    declarations_of,
)

EVERY_OTHER_PROCEDURE = "default"  # It is a keyword, so no procedure has this name.
# rpcgen's header includes <rpc/rpc.h>, which has XDR routines for these too.
TYPES_OF_RPC_H = frozenset("pmap pmaplist rpcb rp__list rpcblist_ptr rpcb_entry rpcb_stat".split())


def check_types(specification: Specification) -> None:
    defined: set[str] = set()
    for definition in specification.definitions.values():
        for declaration in declarations_of(definition):
            _check_type(specification, declaration)
            by_value = declaration.shape in (Shape.ONE, Shape.FIXED)
            later = declaration.type in specification.definitions.keys() - defined
            if by_value and later and not _is_forward_name(specification, definition):
                reason = f"'{declaration.type}' is used before it is defined"
                raise Unsupported(declaration.place, reason)
        defined.add(definition.name)
    for procedure in specification.procedures():
        _check_type(specification, procedure.argument)
        _check_type(specification, procedure.result)


def _is_forward_name(specification: Specification, definition: Definition) -> bool:
    """As in "typedef struct later name;"."""
    if not isinstance(definition, Typedef) or definition.declaration.shape is not Shape.ONE:
        return False
    return isinstance(specification.definitions[definition.declaration.type], Struct | Union)


def _check_type(specification: Specification, declaration: Declaration) -> None:
    name, shape = declaration.type, declaration.shape
    if name == "string" and shape is not Shape.VARIABLE:
        raise Unsupported(declaration.place, "a string needs <> or <N> after its name")
    if name == "opaque" and shape not in (Shape.FIXED, Shape.VARIABLE):
        raise Unsupported(declaration.place, "an opaque needs [N], <> or <N> after its name")
    if specification.is_foreign(name) and not _may_come_from_c(specification, name):
        reason = (
            f"the type '{name}' is not defined here; define it, #include its .x file, "
            "or %#include its C header"
        )
        raise Unsupported(declaration.place, reason)


def _may_come_from_c(specification: Specification, name: str) -> bool:
    source = re.compile(rf"#\s*include|\b{name}\b")
    return name in TYPES_OF_RPC_H or any(map(source.search, specification.passed_through))


def mark_bulk(specification: Specification, path: str, source: str) -> None:
    """`path` is TYPE.FIELD, or the name of a typedef."""
    type_name, _, field_name = path.partition(".")
    definition = specification.definitions.get(type_name)
    if definition is None:
        raise Unsupported(f"{source}:1", f"BULK {path}: there is no type '{type_name}'")
    for declaration in declarations_of(definition):
        if declaration.name != (field_name or type_name):
            continue
        leaf = specification.resolve(declaration)
        if leaf.type not in ("opaque", "string") or leaf.shape is not Shape.VARIABLE:
            reason = f"BULK {path}: only a variable-length opaque or a string can be bulk data"
            raise Unsupported(declaration.place, reason)
        declaration.bulk = True
        return
    raise Unsupported(definition.place, f"BULK {path}: write {type_name}.FIELD, with a real field")


def bound_replies(specification: Specification, bounds: dict[str, int], source: str) -> None:
    """Stops, with all their names, if any procedures are left without a bound."""
    procedures = specification.procedures()
    for name in bounds.keys() - {EVERY_OTHER_PROCEDURE, *(each.name for each in procedures)}:
        raise Unsupported(f"{source}:1", f"MAX_REPLY {name}: there is no such procedure")
    specification.default_reply = bounds.get(EVERY_OTHER_PROCEDURE)
    missing: dict[str, Unsupported] = {}
    for procedure in procedures:
        procedure.max_reply = bounds.get(procedure.name)
        cause = Measure(specification).reply(procedure).unbounded
        if cause is None:
            continue
        procedure.max_reply = specification.default_reply
        if procedure.max_reply is None:
            reason = (
                f"the reply of {procedure.name} has no largest size, because of "
                f"'{cause.name or cause.type}' at {cause.place}; "
                f"add MAX_REPLY {procedure.name}=BYTES"
            )
            missing.setdefault(procedure.name, Unsupported(procedure.place, reason))
    if missing:
        hint = f"MAX_REPLY {EVERY_OTHER_PROCEDURE}=1MiB would bound every such reply"
        raise Unsupported.together([*missing.values()], f"{source}: note: {hint}")
