"""Checks a specification, and binds it to RPC-over-RDMA: its bulk fields and reply sizes."""

from __future__ import annotations

from dataclasses import dataclass, field

from model import (
    BUILTINS,
    Declaration,
    Definition,
    Enumeration,
    Procedure,
    Shape,
    Specification,
    Typedef,
    Union,
    Unsupported,
    declarations_of,
)


def check_types(specification: Specification) -> None:
    defined: set[str] = set()
    for definition in specification.definitions.values():
        hidden: set[str] = set()
        for declaration in declarations_of(definition):
            _check_type(specification, declaration)
            if declaration.type in hidden and declaration.type != definition.name:
                reason = f"in C++, an earlier field hides the type '{declaration.type}'; rename it"
                raise Unsupported(declaration.place, reason)
            hidden.add(declaration.name)
            by_value = declaration.shape in (Shape.ONE, Shape.FIXED)
            later = declaration.type in specification.definitions.keys() - defined
            if by_value and later:
                reason = f"'{declaration.type}' is used before it is defined"
                raise Unsupported(declaration.place, reason)
        defined.add(definition.name)
    for procedure in specification.procedures():
        _check_type(specification, procedure.argument)
        _check_type(specification, procedure.result)


def _check_type(specification: Specification, declaration: Declaration) -> None:
    name, shape = declaration.type, declaration.shape
    if name == "string" and shape is not Shape.VARIABLE:
        raise Unsupported(declaration.place, "a string needs <> or <N> after its name")
    if name == "opaque" and shape not in (Shape.FIXED, Shape.VARIABLE):
        raise Unsupported(declaration.place, "an opaque needs [N], <> or <N> after its name")
    if name not in {"string", "opaque", "void", *BUILTINS, *specification.definitions}:
        reason = f"the type '{name}' is not defined here; define it, or #include its .x file"
        raise Unsupported(declaration.place, reason)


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


def bound_reply(specification: Specification, name: str, size: int, source: str) -> None:
    procedures = [each for each in specification.procedures() if each.name == name]
    if not procedures:
        raise Unsupported(f"{source}:1", f"MAX_REPLY {name}: there is no such procedure")
    for procedure in procedures:
        procedure.max_reply = size


@dataclass
class Extent:
    """The most that a value can take on the wire."""

    size: str = "0"  # A C++ expression, without the content of bulk fields.
    unbounded: Declaration | None = None  # Why there is no such size.
    bulk: list[Declaration] = field(default_factory=list)  # In their order on the wire.
    may_lack_bulk: bool = False
    is_exact: bool = True  # Every value has `size`.
    after_bulk: str | None = None  # What follows its only bulk field, if that is always the same.


class Measure:
    def __init__(self, specification: Specification) -> None:
        self.specification = specification
        self.open: list[str] = []

    def reply(self, procedure: Procedure) -> Extent:
        extent = self.declaration(procedure.result)
        if procedure.max_reply is not None:
            return Extent(str(procedure.max_reply), None, extent.bulk)
        if extent.unbounded:
            raise Unsupported(
                procedure.place,
                f"the reply of {procedure.name} has no largest size, because of "
                f"'{extent.unbounded.name or extent.unbounded.type}' at {extent.unbounded.place}; "
                f"add MAX_REPLY {procedure.name}=BYTES",
            )
        return extent

    def declaration(self, declaration: Declaration) -> Extent:
        if declaration.bulk:
            leaf = self.specification.resolve(declaration)
            item = Declaration(leaf.place, leaf.type, declaration.name, leaf.shape, leaf.bound)
            return Extent("4", None, [item], after_bulk="0")
        bound, shape = declaration.bound, declaration.shape
        if declaration.type in ("opaque", "string"):
            element = Extent(f"::rdmarpc::xdr_padded({bound})")
        else:
            element = self.type(declaration)
            if shape in (Shape.FIXED, Shape.VARIABLE):
                _refuse_repeated_bulk(element, declaration)
                element.size = f"::rdmarpc::xdr::times({bound}, {element.size})"
        if shape in (Shape.OPTIONAL, Shape.VARIABLE):
            element.size = f"4 + {element.size}"
            element.is_exact = False
        element.may_lack_bulk |= shape is Shape.OPTIONAL
        if shape is Shape.VARIABLE and not bound:
            element.unbounded = declaration
        return element

    def type(self, declaration: Declaration) -> Extent:
        name = declaration.type
        if name not in self.specification.definitions:
            size = "0" if name == "void" else str(BUILTINS[name].max_bytes)
            return Extent(size, is_exact=name != "netobj")
        if name in self.open:
            return Extent(unbounded=declaration, is_exact=False)
        self.open.append(name)
        extent = self.definition(self.specification.definitions[name])
        self.open.pop()
        if extent.bulk and self.contains(name, name, set()):
            _refuse_repeated_bulk(extent, declaration)
        return extent

    def contains(self, outer: str, inner: str, seen: set[str]) -> bool:
        if outer in seen or outer not in self.specification.definitions:
            return False
        seen.add(outer)
        parts = declarations_of(self.specification.definitions[outer])
        return any(each.type == inner or self.contains(each.type, inner, seen) for each in parts)

    def definition(self, definition: Definition) -> Extent:
        if isinstance(definition, Enumeration):
            return Extent("4")
        if isinstance(definition, Typedef):
            return self.declaration(definition.declaration)
        parts = [self.declaration(each) for each in declarations_of(definition)]
        unbounded = next((each.unbounded for each in parts if each.unbounded), None)
        with_bulk = [each for each in parts if each.bulk]
        may_lack = any(each.may_lack_bulk for each in with_bulk)
        if not isinstance(definition, Union):
            # Results take their chunks in order, so a later one would get the absent one's memory.
            if any(each.may_lack_bulk for each in with_bulk[:-1]):
                reason = f"in '{definition.name}', a bulk field follows one that may be absent"
                raise Unsupported(definition.place, reason)
            size = " + ".join(each.size for each in parts)
            bulk = [item for each in parts for item in each.bulk]
            is_exact = all(each.is_exact for each in parts)
            return Extent(size, unbounded, bulk, may_lack, is_exact, _after_bulk(parts))
        if any(_bounds(each.bulk) != _bounds(with_bulk[0].bulk) for each in with_bulk):
            reason = f"the arms of '{definition.name}' differ in their bulk fields"
            raise Unsupported(definition.place, reason)
        sizes = ", ".join(each.size for each in parts[1:])
        size = f"4 + std::max<std::uint64_t>({{{sizes}}})"
        may_lack |= len(with_bulk) < len(definition.arms)
        afters = {each.after_bulk for each in with_bulk}
        after_bulk = afters.pop() if len(afters) == 1 else None
        bulk = with_bulk[0].bulk if with_bulk else []
        return Extent(size, unbounded, bulk, may_lack, False, after_bulk)


def _after_bulk(fields: list[Extent]) -> str | None:
    places = [index for index, each in enumerate(fields) if each.bulk]
    if len(places) != 1:
        return None
    holder, *later = fields[places[0]:]
    if holder.after_bulk is None or not all(each.is_exact for each in later):
        return None
    return " + ".join([holder.after_bulk, *(each.size for each in later)])


def _bounds(items: list[Declaration]) -> list[str]:
    return [each.bound for each in items]


def _refuse_repeated_bulk(element: Extent, container: Declaration) -> None:
    if element.bulk:
        reason = f"a reply's bulk field '{element.bulk[0].name}' cannot be in an array or a list"
        raise Unsupported(container.place, reason)
