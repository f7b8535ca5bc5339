"""How large a reply can be, and which bulk items it has."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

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
    declarations_of,
)


@dataclass
class Extent:
    """The most that a value can take on the wire."""

    size: str = "0"  # A C++ expression, without the content of bulk fields.
    unbounded: Declaration | None = None  # Why there is no such size.
    bulk: list[Declaration] = field(default_factory=list)  # In their order on the wire.
    may_lack_bulk: bool = False
    bulk_varies: bool = False  # Only the value tells which bulk field comes at which place.
    is_exact: bool = True  # Every value has `size`.
    after_bulk: str | None = None  # What follows its only bulk field, if that is always the same.


class Measure:
    def __init__(self, specification: Specification) -> None:
        self.specification = specification
        self.open: list[str] = []

    def reply(self, procedure: Procedure) -> Extent:
        extent = self.declaration(procedure.result)
        if procedure.max_reply is not None:
            return replace(extent, size=str(procedure.max_reply), unbounded=None, after_bulk=None)
        return replace(extent, after_bulk=None) if extent.bulk_varies else extent

    def declaration(self, declaration: Declaration) -> Extent:
        if declaration.bulk:
            leaf = self.specification.resolve(declaration)
            item = replace(leaf, name=declaration.name, bound=self.specification.cxx(leaf.bound))
            return Extent("4", None, [item], after_bulk="0")
        bound, shape = self.specification.cxx(declaration.bound), declaration.shape
        if declaration.type in ("opaque", "string"):
            element = Extent(f"::rdmarpc::xdr_padded({bound})")
        else:
            element = self.type(declaration)
            if shape in (Shape.FIXED, Shape.VARIABLE):
                element.bulk_varies |= bool(element.bulk)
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
        if name == "void":
            return Extent()
        if name not in self.specification.definitions:
            builtin = BUILTINS.get(name)
            if builtin is None or builtin.max_bytes is None:
                return Extent(unbounded=declaration, is_exact=False)
            return Extent(str(builtin.max_bytes), is_exact=builtin.is_exact)
        if name in self.open:
            return Extent(unbounded=declaration, is_exact=False)
        self.open.append(name)
        extent = self.definition(self.specification.definitions[name])
        self.open.pop()
        extent.bulk_varies |= bool(extent.bulk) and self.contains(name, name, set())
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
        extent = _union(parts[1:]) if isinstance(definition, Union) else _struct(parts)
        extent.unbounded = next((each.unbounded for each in parts if each.unbounded), None)
        extent.may_lack_bulk |= any(each.may_lack_bulk for each in parts if each.bulk)
        extent.bulk_varies |= any(each.bulk_varies for each in parts)
        return extent


def _struct(fields: list[Extent]) -> Extent:
    with_bulk = [each for each in fields if each.bulk]
    return Extent(
        " + ".join(each.size for each in fields),
        bulk=[item for each in fields for item in each.bulk],
        # Results take their chunks in order, so a later one would get the absent one's.
        bulk_varies=any(each.may_lack_bulk for each in with_bulk[:-1]),
        is_exact=all(each.is_exact for each in fields),
        after_bulk=_after_bulk(fields),
    )


def _union(arms: list[Extent]) -> Extent:
    with_bulk = [each for each in arms if each.bulk]
    sizes = ", ".join(each.size for each in arms)
    afters = {each.after_bulk for each in with_bulk}
    return Extent(
        f"4 + std::max<std::uint64_t>({{{sizes}}})",
        bulk=with_bulk[0].bulk if with_bulk else [],
        may_lack_bulk=len(with_bulk) < len(arms),
        bulk_varies=len({tuple(item.bound for item in each.bulk) for each in with_bulk}) > 1,
        is_exact=False,
        after_bulk=afters.pop() if len(afters) == 1 else None,
    )


def _after_bulk(fields: list[Extent]) -> str | None:
    places = [index for index, each in enumerate(fields) if each.bulk]
    if len(places) != 1:
        return None
    holder, *later = fields[places[0]:]
    if holder.after_bulk is None or not all(each.is_exact for each in later):
        return None
    return " + ".join([holder.after_bulk, *(each.size for each in later)])
