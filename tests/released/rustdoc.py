"""Reads rustdoc's JSON for a crate, and spells its types as an outside crate must."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# rustdoc gives the path where an item is defined, which is often in a private module.
# The public path is `std::MODULE::Name` or `crate::Name`, except for these.
FOREIGN_PATHS = {
    "core::slice::iter::Iter": "std::slice::Iter",
    "serde_core::de::DeserializeOwned": "serde::de::DeserializeOwned",
}
FOREIGN_CRATES = {"alloc": "std", "core": "std", "serde_core": "serde"}

# Private items too, since rustdoc otherwise leaves out the impls of unnameable types.
RUSTDOC_FLAGS = [
    "-Zunstable-options",
    "--output-format=json",
    "--document-hidden-items",
    "--document-private-items",
]


class Unsupported(Exception):
    """The crate has a kind of item or type for which no check can be written yet."""


def tagged(value: Json | str) -> tuple[str, Any]:
    """Splits a serialized Rust enum into its variant's name and content."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


class Crate:
    """A crate's items, and every public path to each."""

    def __init__(self, json_file: Path) -> None:
        self.document: Json = json.loads(json_file.read_bytes())
        self.paths: dict[int, list[str]] = {}
        self.foreign_crates: set[str] = set()
        root = self.item(self.document["root"])
        self._add(root, root["name"])

    def item(self, item_id: int) -> Json:
        item: Json = self.document["index"][str(item_id)]
        return item

    def defined_at(self, item_id: int) -> str:
        return "::".join(self.document["paths"][str(item_id)]["path"])

    def is_local(self, item_id: int) -> bool:
        return bool(self.document["paths"][str(item_id)]["crate_id"] == 0)

    def foreign_path(self, item_id: int) -> str:
        defined_at = self.defined_at(item_id)
        crate, module, *_ = parts = defined_at.split("::")
        crate = FOREIGN_CRATES.get(crate, crate)
        if crate == "std":
            return FOREIGN_PATHS.get(defined_at, f"std::{module}::{parts[-1]}")
        self.foreign_crates.add(crate)
        return FOREIGN_PATHS.get(defined_at, f"{crate}::{parts[-1]}")

    def _add(self, item: Json, path: str) -> None:
        self.paths.setdefault(item["id"], []).append(path)
        for child in map(self.item, item["inner"].get("module", {}).get("items", [])):
            if child["visibility"] != "public":
                continue
            use = child["inner"].get("use")
            if use is None:
                self._add(child, f"{path}::{child['name']}")
            elif use["is_glob"] or not self.is_local(use["id"]):
                raise Unsupported(f"the re-export of {use['source']} in {path}")
            else:
                self._add(self.item(use["id"]), f"{path}::{use['name']}")


@dataclass
class Speller:
    """Turns types into source text. An unnameable type is spelled `U` and its id."""

    crate: Crate
    self_type: Json | None = None
    elided_lifetime: str = "'_"
    unnameable: set[int] = field(default_factory=set)

    def type(self, ty: Json) -> str:
        kind, inner = tagged(ty)
        match kind:
            case "generic" if inner == "Self" and self.self_type:
                return self.type(self.self_type)
            case "generic" | "primitive":
                return str(inner)
            case "resolved_path":
                return self.path(inner)
            case "borrowed_ref":
                mutable = "mut " if inner["is_mutable"] else ""
                return f"&{self.lifetime(inner['lifetime'])} {mutable}{self.type(inner['type'])}"
            case "tuple":
                return "(" + "".join(f"{self.type(part)}, " for part in inner) + ")"
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {inner['len']}]"
            case "impl_trait":
                return f"impl {self.bounds(inner)}"
            case "dyn_trait":
                parts = [self.trait(trait) for trait in inner["traits"]]
                parts += [self.lifetime(inner["lifetime"])] if inner["lifetime"] else []
                return f"(dyn {' + '.join(parts)})"
            case "function_pointer":
                inputs = [ty for _, ty in inner["sig"]["inputs"]]
                return "fn" + self._callable(inputs, inner["sig"]["output"])
        raise Unsupported(f"the type {ty}")

    def lifetime(self, name: str | None) -> str:
        return self.elided_lifetime if name in (None, "'_") else str(name)

    def path(self, path: Json, more_args: tuple[str, ...] = ()) -> str:
        item_id = path["id"]
        if item_id in self.crate.paths:
            name = self.crate.paths[item_id][0]
        elif self.crate.is_local(item_id):
            alias = self.crate.item(item_id)["inner"].get("type_alias")
            if alias and alias["generics"]["params"]:
                raise Unsupported(f"the private generic alias {self.crate.defined_at(item_id)}")
            if alias:
                return self.type(alias["type"])
            self.unnameable.add(item_id)
            return f"U{item_id}"
        else:
            name = self.crate.foreign_path(item_id)
        kind, inner = tagged(path["args"] or {"angle_bracketed": {"args": [], "constraints": []}})
        if kind == "parenthesized":
            return name + self._callable(inner["inputs"], inner["output"])
        args = [self._argument(argument) for argument in inner["args"]]
        for constraint in inner["constraints"]:
            args += [f"{constraint['name']} = {self._argument(constraint['binding']['equality'])}"]
        args += more_args
        return f"{name}<{', '.join(args)}>" if args else name

    def trait(self, bound: Json) -> str:
        lifetimes = ", ".join(param["name"] for param in bound["generic_params"])
        binder = f"for<{lifetimes}> " if lifetimes else ""
        return (
            binder + ("?" if bound.get("modifier") == "maybe" else "") + self.path(bound["trait"])
        )

    def bounds(self, bounds: list[Json]) -> str:
        def spell(kind: str, inner: Any) -> str:
            if kind == "use":
                return f"use<{', '.join(tagged(captured)[1] for captured in inner)}>"
            return self.lifetime(inner) if kind == "outlives" else self.trait(inner)

        return " + ".join(spell(*tagged(bound)) for bound in bounds)

    def generics(self, *lists: Json) -> Generics:
        """Joins lists of generic parameters, such as an impl's and its method's."""
        joined = Generics()
        for param in (param for generics in lists for param in generics["params"]):
            name, (kind, inner) = param["name"], tagged(param["kind"])
            if kind == "lifetime":
                joined.lifetimes.append(name)
                joined.predicates += [f"{name}: {other}" for other in inner["outlives"]]
            elif kind == "const":
                joined.params[name] = f"const {name}: {self.type(inner['type'])}"
            elif not inner["is_synthetic"]:
                joined.params[name] = f"{name}: {self.bounds(inner['bounds'])}"
        for predicate in (each for generics in lists for each in generics["where_predicates"]):
            inner = predicate["bound_predicate"]
            joined.predicates.append(f"{self.type(inner['type'])}: {self.bounds(inner['bounds'])}")
        return joined

    def _argument(self, argument: Json) -> str:
        kind, inner = tagged(argument)
        if kind == "const":
            return str(inner["expr"])
        return self.lifetime(inner) if kind == "lifetime" else self.type(inner)

    def _callable(self, inputs: list[Json], output: Json | None) -> str:
        # Lifetimes elided here belong to the callable, not to the signature around it.
        inner = Speller(self.crate, self.self_type, unnameable=self.unnameable)
        result = f" -> {inner.type(output)}" if output else ""
        return f"({', '.join(map(inner.type, inputs))}){result}"


@dataclass
class Generics:
    """Generic parameters as source text. `params` maps a type's or constant's name to its text."""

    lifetimes: list[str] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    predicates: list[str] = field(default_factory=list)

    def declaration(self, *more: str) -> str:
        return f"<{', '.join([*self.lifetimes, *self.params.values(), *more])}>"

    def arguments(self) -> str:
        return f"<{', '.join([*self.lifetimes, *self.params])}>"

    def where_clause(self) -> str:
        return f"where {', '.join(self.predicates)}" if self.predicates else ""
