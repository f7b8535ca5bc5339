"""Writes the header: a client class and a server interface for each version of each program."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from coders import Coders, indent
from extents import Extent, Measure
from model import BUILTINS, Declaration, Procedure, Shape, Specification, Version
from syntax import C_KEYWORDS, ONLY_CXX_KEYWORDS

# Ours, and the system's macros in lower case.
TAKEN_NAMES = frozenset(
    """add_to assert errno linux offsetof stderr stdin stdout unix auth_destroy clnt_abort clnt_call
    clnt_control clnt_destroy clnt_freeres clnt_geterr clrbit howmany isclr isset roundup setbit
    svc_destroy svc_freeargs svc_getargs svc_recv svc_reply svc_stat""".split()
)


class Stubs:
    def __init__(self, specification: Specification, stem: str) -> None:
        self.specification = specification
        self.stem = stem
        self.namespace = "rdmarpc_coders_" + re.sub(r"\W", "_", stem, flags=re.ASCII)
        specification.macro_prefix = f"{self.namespace}_"
        self.coders = Coders(specification)
        self.cxx = specification.cxx

    def header(self) -> str:
        lines = [
            f"// Generated from {self.stem}.x by rdmarpc. Do not edit.",
            "#pragma once",
            "",
            "#include <rdmarpc/typed.h>",
            "#include <rdmarpc/typed_foreign.h>",
            "",
            f'#include "{self.stem}.h"',
            "",
        ]
        return "\n".join([*lines, *self.without_macros(self.declarations()), ""])

    def without_macros(self, lines: list[str]) -> list[str]:
        """A constant such as `max` is a macro. Inside `lines`, it is an ordinary constant."""
        before, after = [], []
        used = set(re.findall(r"\w+", "\n".join(lines)))
        for macro in self.specification.macros_in_the_way():
            if (constant := self.specification.macro_prefix + macro) in used:
                before.append(f"inline constexpr auto {constant} = {macro};")
            before += [f'#pragma push_macro("{macro}")', f"#undef {macro}"]
            after.append(f'#pragma pop_macro("{macro}")')
        return [*before, *lines, *after]

    def declarations(self) -> list[str]:
        lines = [
            f"namespace {self.namespace} {{",
            "",
            *self.coders.all(),
        ]
        parameters = {
            _codec_name(each): each
            for procedure in self.specification.procedures()
            for each in (procedure.argument, *procedure.arguments, procedure.result)
        }
        for parameter in parameters.values():
            lines += self.codec_definition(parameter)
        lines += ["", f"}}  // namespace {self.namespace}"]
        for version in self.specification.versions:
            lines += ["", *self.client(version), "", *self.server(version)]
        return lines

    def c_type(self, parameter: Declaration) -> str:
        kind = parameter.type
        if parameter.shape is Shape.OPTIONAL:
            return self.c_type(replace(parameter, shape=Shape.ONE)) + "*"
        if kind in self.specification.definitions or self.specification.is_foreign(kind):
            return f"::{self.cxx(kind)}"
        special = {"void": "::rdmarpc::Void", "string": "::rdmarpc::String"}
        return special.get(kind) or BUILTINS[kind].c_type

    def codec_definition(self, parameter: Declaration) -> list[str]:
        name, c_type = _codec_name(parameter), self.c_type(parameter)
        unbounded = replace(parameter, bound="")  # Strings of any bound share one codec.
        code = " ".join(self.coders.statement(unbounded, "value_"))
        return [
            "",
            f"inline constexpr auto {name} = ::rdmarpc::xdr::make_codec<{c_type}>(",
            f"    []([[maybe_unused]] auto& io_, [[maybe_unused]] {c_type}& value_) {{ {code} }});",
        ]

    def codec(self, parameter: Declaration) -> str:
        return f"::{self.namespace}::{_codec_name(parameter)}"

    def method(self, procedure: Procedure) -> str:
        name = procedure.name.lower()
        taken = {*C_KEYWORDS, *ONLY_CXX_KEYWORDS, *TAKEN_NAMES, procedure.name}
        while name in taken or name in self.specification.macros_in_the_way():
            name += "_"
        return name

    def is_string(self, parameter: Declaration) -> bool:
        return self.specification.resolve(parameter).type == "string"

    def identity(self, version: Version, procedure: Procedure) -> str:
        names = (version.program, version.name, procedure.name)
        return f"{{{', '.join(map(self.cxx, names))}}}"

    def client(self, version: Version) -> list[str]:
        name = f"{_prefix(version)}_client"
        lines = [
            "/// `credentials` replace the client's own, and must last while methods are called.",
            f"explicit {name}(::rdmarpc::Client& client,",
            "    const ::rdmarpc::AuthSys* credentials = nullptr)",
            "    : client_(&client), credentials_(credentials) {}",
        ]
        for procedure in version.procedures:
            lines += self.client_method(version, procedure)
        return [
            f"/// Calls {version.program}, version {version.name}. The client must stay in place.",
            "///",
            "/// Threads: as rdmarpc::Client.",
            f"class {name} {{",
            " public:",
            *indent(lines),
            "",
            " private:",
            "  ::rdmarpc::Client* client_;",
            "  const ::rdmarpc::AuthSys* credentials_;",
            "};",
        ]

    def client_method(self, version: Version, procedure: Procedure) -> list[str]:
        extent = Measure(self.specification).reply(procedure)
        size = extent.size
        if self.specification.default_reply is not None and procedure.max_reply is None:
            size = f"({size} <= 1U << 30 ? {size} : {self.specification.default_reply})"
        too_large = (
            f"{procedure.place}: the reply of {procedure.name} can exceed 1 GiB; "
            f"add MAX_REPLY {procedure.name}=BYTES"
        )
        parameters: list[str] = []
        body = [
            f"static_assert({size} <= 1U << 30, {json.dumps(too_large)});",
            f"constexpr ::rdmarpc::Procedure called_{self.identity(version, procedure)};",
            "::rdmarpc::Call call_ = credentials_ ? client_->prepare(called_, *credentials_)",
            "                                     : client_->prepare(called_);",
        ]
        for name, argument in _named_arguments(procedure):
            is_string = self.is_string(argument)
            text = f"const char* {name}"
            parameters.append(text if is_string else self.reference(argument, name))
            value = f"::rdmarpc::AsString{{{name}}}" if is_string else name
            body.append(f"{self.codec(argument)}.encode(call_.args(), {value});")
        _take_result_memory(extent, parameters, body)
        body.append(f"call_.max_results({size});")
        body.append(f"return {{*client_, std::move(call_), {self.codec(procedure.result)}}};")
        result = f"::rdmarpc::TypedCall<{self.c_type(procedure.result)}>"
        signature = f"{result} {self.method(procedure)}({', '.join(parameters)})"
        return [signature + " {", *indent(body), "}"]

    def reference(self, argument: Declaration, name: str) -> str:
        return f"{self.c_type(argument)} const& {name}"

    def responder(self, procedure: Procedure) -> str:
        return f"::rdmarpc::Responder<{self.c_type(procedure.result)}> responder_"

    def unpacker(self, procedure: Procedure) -> list[str]:
        """Hands the fields of the struct of arguments to the procedure's method."""
        parameters = f"{self.reference(procedure.argument, 'args_')}, {self.responder(procedure)}"
        fields = ", ".join(f"args_.{self.cxx(each.name)}" for each in procedure.arguments)
        return [
            f"void unpack_{self.method(procedure)}({parameters}) {{",
            f"  {self.method(procedure)}({fields}, std::move(responder_));",
            "}",
        ]

    def server(self, version: Version) -> list[str]:
        name = f"{_prefix(version)}_server"
        methods, additions = [f"virtual ~{name}() = default;"], []
        unpackers: list[str] = []
        for procedure in version.procedures:
            arguments = [self.reference(each, own) for own, each in _named_arguments(procedure)]
            declared = [*arguments, self.responder(procedure)]
            parameters = ", ".join(declared)
            is_null = procedure.number == "0" and procedure.result.type == "void"
            default = "{ responder_.reply(); }" if is_null else "= 0;"
            if is_null:
                parameters = ", ".join(f"[[maybe_unused]] {each}" for each in declared)
            methods.append(f"virtual void {self.method(procedure)}({parameters}) {default}")
            identity = self.identity(version, procedure)
            codecs = f"{self.codec(procedure.argument)}, {self.codec(procedure.result)}"
            method = f"&{name}::{self.method(procedure)}"
            if len(procedure.arguments) > 1:
                method = f"&{name}::unpack_{self.method(procedure)}"
                unpackers += self.unpacker(procedure)
            handler = f"::rdmarpc::xdr::make_handler(*this, {method}, {codecs})"
            if procedure.max_reply is not None:
                handler = f"::rdmarpc::xdr::with_max_results({procedure.max_reply}, {handler})"
            additions += [
                f"server_.add({identity},",
                f"            {handler},",
                f"            placement_({self.cxx(procedure.name)}));",
            ]
        return [
            f"/// Serves {version.program}, version {version.name}. It must outlive its server.",
            "///",
            "/// Threads: each method runs where add_to() puts it.",
            f"class {name} {{",
            " public:",
            *indent(methods),
            "",
            "  /// `placement_` is a RunOn, or a function from a procedure's number to one.",
            "  void add_to(::rdmarpc::Server& server_, ::rdmarpc::Placement placement_ = {}) {",
            *indent(indent(additions)),
            "  }",
            *(["", " private:", *indent(unpackers)] if unpackers else []),
            "};",
        ]


def _prefix(version: Version) -> str:
    """As rpcgen names a version's dispatch function."""
    return f"{version.program}_{version.number}".lower()


def _codec_name(parameter: Declaration) -> str:
    return f"codec{'pointer' if parameter.shape is Shape.OPTIONAL else ''}_{parameter.type}"


def _named_arguments(procedure: Procedure) -> list[tuple[str, Declaration]]:
    several = len(procedure.arguments) > 1
    return [(f"{each.name}_arg" if several else "args_", each) for each in procedure.arguments]


def _take_result_memory(extent: Extent, parameters: list[str], body: list[str]) -> None:
    """Adds to a client's method what it needs for the reply's bulk items."""
    if extent.bulk_varies:
        parameters.append("std::span<const ::rdmarpc::MutableBytes> bulk_memories")
        body.append("for (const auto memory_ : bulk_memories) call_.expect_bulk(memory_);")
        return
    for index, item in enumerate(extent.bulk):
        # The library can stand in for the caller's memory only if it knows how much to take.
        memory = f"{item.name}_memory{index + 1 if index else ''}"
        if all(each.bound for each in extent.bulk[index:]):
            parameters.append(f"std::optional<::rdmarpc::MutableBytes> {memory} = {{}}")
            given, own = f"expect_bulk(*{memory})", f"expect_bulk_up_to({item.bound})"
            body.append(f"{memory} ? call_.{given} : call_.{own};")
        else:
            parameters.append(f"::rdmarpc::MutableBytes {memory}")
            body.append(f"call_.expect_bulk({memory});")
    if extent.after_bulk is not None:
        body.append(f"call_.bytes_after_bulk({extent.after_bulk});")
