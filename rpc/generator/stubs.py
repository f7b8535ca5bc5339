"""Writes the header: a client class and a server interface for each version of each program."""

from __future__ import annotations

import json
import re

from binding import Measure
from coders import Coders, indent
from model import BUILTINS, Declaration, Procedure, Specification, Version
from syntax import CXX_KEYWORDS

# Ours, and the system's macros in lower case.
TAKEN_NAMES = frozenset("add_to assert errno linux offsetof stderr stdin stdout unix".split())


class Stubs:
    def __init__(self, specification: Specification, stem: str) -> None:
        self.specification = specification
        self.stem = stem
        self.namespace = "rdmarpc_coders_" + re.sub(r"\W", "_", stem, flags=re.ASCII)
        self.coders = Coders(specification)

    def header(self) -> str:
        lines = [
            f"// Generated from {self.stem}.x by rdmarpc. Do not edit.",
            "#pragma once",
            "",
            "#include <rdmarpc/typed.h>",
            "",
            f'#include "{self.stem}.h"',
            "",
            f"namespace {self.namespace} {{",
            "",
            *self.coders.all(),
        ]
        parameters = {
            each.type: each
            for procedure in self.specification.procedures()
            for each in (procedure.argument, procedure.result)
        }
        for parameter in parameters.values():
            lines += self.codec_definition(parameter)
        lines += ["", f"}}  // namespace {self.namespace}"]
        for version in self.specification.versions:
            lines += ["", *self.client(version), "", *self.server(version)]
        return "\n".join([*lines, ""])

    def c_type(self, parameter: Declaration) -> str:
        if parameter.type in self.specification.definitions:
            return f"::{parameter.type}"
        special = {"void": "::rdmarpc::Void", "string": "::rdmarpc::String"}
        return special.get(parameter.type) or BUILTINS[parameter.type].c_type

    def codec_definition(self, parameter: Declaration) -> list[str]:
        c_type = self.c_type(parameter)
        code = " ".join(self.coders.statement(parameter, "value_"))
        return [
            "",
            f"inline constexpr auto codec_{parameter.type} = ::rdmarpc::xdr::make_codec<{c_type}>(",
            f"    []([[maybe_unused]] auto& io_, [[maybe_unused]] {c_type}& value_) {{ {code} }});",
        ]

    def codec(self, parameter: Declaration) -> str:
        return f"::{self.namespace}::codec_{parameter.type}"

    def arguments(self, procedure: Procedure) -> list[str]:
        if procedure.argument.type == "void":
            return []
        return [f"const {self.c_type(procedure.argument)}& args_"]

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
        parameters = self.arguments(procedure)
        too_large = (
            f"{procedure.place}: the reply of {procedure.name} can exceed 1 GiB; "
            f"add MAX_REPLY {procedure.name}=BYTES"
        )
        body = [
            f"static_assert({extent.size} <= 1U << 30, {json.dumps(too_large)});",
            f"constexpr ::rdmarpc::Procedure called_{_identity(version, procedure)};",
            "::rdmarpc::Call call_ = credentials_ ? client_->prepare(called_, *credentials_)",
            "                                     : client_->prepare(called_);",
        ]
        if parameters:
            body.append(f"{self.codec(procedure.argument)}.encode(call_.args(), args_);")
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
        body.append(f"call_.max_results({extent.size});")
        body.append(f"return {{*client_, std::move(call_), {self.codec(procedure.result)}}};")
        result = f"::rdmarpc::TypedCall<{self.c_type(procedure.result)}>"
        return [f"{result} {_method(procedure)}({', '.join(parameters)}) {{", *indent(body), "}"]

    def server(self, version: Version) -> list[str]:
        name = f"{_prefix(version)}_server"
        methods, additions = [f"virtual ~{name}() = default;"], []
        for procedure in version.procedures:
            responder = f"::rdmarpc::Responder<{self.c_type(procedure.result)}> responder_"
            parameters = ", ".join([*self.arguments(procedure), responder])
            is_null = procedure.number == "0" and procedure.result.type == "void"
            default = "{ responder_.reply(); }" if is_null else "= 0;"
            if is_null:
                parameters = parameters.replace("const ", "[[maybe_unused]] const ")
            methods.append(f"virtual void {_method(procedure)}({parameters}) {default}")
            identity = _identity(version, procedure)
            codecs = f"{self.codec(procedure.argument)}, {self.codec(procedure.result)}"
            method = f"&{name}::{_method(procedure)}"
            handler = f"::rdmarpc::xdr::make_handler(*this, {method}, {codecs})"
            if procedure.max_reply is not None:
                handler = f"::rdmarpc::xdr::with_max_results({procedure.max_reply}, {handler})"
            additions += [
                f"server_.add({identity},",
                f"            {handler},",
                f"            placement_({procedure.name}));",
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
            "};",
        ]


def _prefix(version: Version) -> str:
    """As rpcgen names a version's dispatch function."""
    return f"{version.program}_{version.number}".lower()


def _identity(version: Version, procedure: Procedure) -> str:
    return f"{{{version.program}, {version.name}, {procedure.name}}}"


def _method(procedure: Procedure) -> str:
    name = procedure.name.lower()
    taken = name == procedure.name or name in CXX_KEYWORDS or name in TAKEN_NAMES
    return f"{name}_" if taken else name
