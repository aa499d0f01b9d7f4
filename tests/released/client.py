"""Writes a program that uses all of a crate's public API, and compiles only while all of it works.

Each check is one line. Its values pass through tuples, since rustc coerces nothing inside a tuple
that is already built: a type must be exactly the one that was released.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from rustdoc import Crate, Generics, Json, Speller, Unsupported, tagged

# Compiler internals that stable Rust cannot name, and Drop, which no caller can use.
UNUSABLE_TRAITS = {"Drop", "Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}
ANY_LIFETIME = "'any"


@dataclass
class Check:
    """An expression that must have the type `result`, given `a0`, `a1`... of the types `params`."""

    label: str
    generics: Generics
    params: list[str]
    result: str
    expression: str
    unnameable: set[int]

    def source(self, witnesses: dict[int, str]) -> str:
        if self.unnameable:
            return f"fn check() {{ {self._as_closure(witnesses, '()')}; }}"
        params = ", ".join(f"mut a{n}: {ty}" for n, ty in enumerate(self.params))
        head = f"fn check{self.generics.declaration()}({params}) -> ({self.result},)"
        return f"{head} {self.generics.where_clause()} {self._body()}"

    def witness(self, type_id: int, witnesses: dict[int, str]) -> str | None:
        """Returns an expression of that unnameable type, if this check yields one."""
        if self.unnameable - witnesses.keys() != {type_id}:
            return None
        name = re.compile(rf"\bU{type_id}\b")
        if not name.search(self.result) or any(map(name.search, self.params)):
            return None
        return self._as_closure(witnesses, f"U{type_id}")

    def _body(self) -> str:
        return f"{{ let result = ({self.expression},); result }}"

    def _as_closure(self, witnesses: dict[int, str], returns: str) -> str:
        """Spells the check so that rustc infers each unnameable type from a value of it."""
        if self.generics.params:
            raise Unsupported(f"{self.label}, which is generic and has an unnameable type")
        known = sorted(self.unnameable & witnesses.keys())
        types = "".join(f"U{each}, " for each in sorted(self.unnameable))
        params = "".join(f"_: U{each}, " for each in known)
        binder = f"for<{', '.join(self.generics.lifetimes)}>"
        # A closure cannot be generic, so one type stands for all that `impl Trait` admits.
        inputs = ", ".join(re.sub(r"^impl (.*)", r"Box<dyn \1>", param) for param in self.params)
        closure_type = f"impl {binder} FnOnce({inputs}) -> ({self.result},)"
        infer = f"fn infer<{types}>({params}_: {closure_type}) -> {returns} {{ loop {{}} }}"
        values = "".join(f"{witnesses[each]}, " for each in known)
        names = ", ".join(f"mut a{n}" for n in range(len(self.params)))
        return f"{{ {infer} infer({values}|{names}| {self._body()}) }}"


@dataclass
class Fields:
    """The public fields of a struct or variant. It is open if callers can build it."""

    shape: str
    types: dict[str, Json]
    is_open: bool

    def constructor(self, path: str) -> str:
        """Spells the value, or the pattern, whose fields are `a0`, `a1`..."""
        if self.shape == "tuple":
            return f"{path}({', '.join(f'a{n}' for n in range(len(self.types)))})"
        if self.shape == "unit":
            return path
        return f"{path} {{ {', '.join(f'{name}: a{n}' for n, name in enumerate(self.types))} }}"


class Client:
    """The checks for one crate, each a label and one line of Rust."""

    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self.checks: list[Check] = []
        self.lines: list[tuple[str, str]] = []
        self._seen_impls: set[int] = set()
        for item_id, paths in crate.paths.items():
            for path in paths:
                self.lines.append((f"the path {path}", f"use {path} as _;"))
                self._add_item(crate.item(item_id), path)
            self._add_impls(crate.item(item_id))
        witnesses = self._add_unnameable_types()
        # What is left needs a value of a type that no caller can get.
        usable = [check for check in self.checks if check.unnameable <= witnesses.keys()]
        self.lines += [(check.label, check.source(witnesses)) for check in usable]

    def source(self) -> str:
        return "".join(f"const _: () = {{ {line} }}; // {label}\n" for label, line in self.lines)

    def _add_unnameable_types(self) -> dict[int, str]:
        """Adds the types that have no public path, but that a field or function hands out.

        Returns a witness for each: an expression by which a caller gets a value of the type.
        """
        witnesses: dict[int, str] = {}
        while found := {
            type_id: witness
            for check in reversed(self.checks)
            for type_id in check.unnameable - witnesses.keys()
            if (witness := check.witness(type_id, witnesses))
        }:
            witnesses |= found
            for type_id in found:
                self._add_fields(self.crate.item(type_id), self.crate.defined_at(type_id))
                self._add_impls(self.crate.item(type_id))
        return witnesses

    def _add_item(self, item: Json, path: str) -> None:
        kind, inner = tagged(item["inner"])
        spell = Speller(self.crate)
        match kind:
            case "module":
                pass
            case "function":
                self._add_function(inner, path, path, None)
            case "constant":
                self._add_constant(inner["type"], path, path, spell)
            case "type_alias":
                generics = spell.generics(inner["generics"])
                self._add_same_type(path, generics, spell.type(inner["type"]), spell)
            case "struct" | "enum":
                generics = spell.generics(inner["generics"])
                if path != self.crate.paths[item["id"]][0]:
                    self._add_same_type(path, generics, spell.type(type_of(item)), spell)
                self._add_fields(item, path)
                self._add_literals(item, path)
            case "trait":
                self._add_trait(inner, path)
            case _:
                raise Unsupported(f"{path}, which is a {kind}")

    def _add_same_type(self, path: str, generics: Generics, other: str, spell: Speller) -> None:
        params = [f"*mut {path}{generics.arguments()}"]
        self._add(f"the type {path}", generics, params, f"*mut {other}", "a0", spell)

    def _add_constant(self, ty: Json, path: str, label: str, spell: Speller) -> None:
        spell.elided_lifetime = "'static"
        self._add(
            f"the constant {label}", Generics(), [], spell.type(ty), f"const {{ {path} }}", spell
        )

    def _add_function(self, function: Json, path: str, label: str, impl: Json | None) -> None:
        header, inputs = function["header"], function["sig"]["inputs"]
        if header["is_const"] or header["is_async"] or header["is_unsafe"]:
            raise Unsupported(f"{label}, which is const, async or unsafe")
        spell = Speller(self.crate, impl["for"] if impl else None)
        generics = spell.generics(*([impl["generics"]] if impl else []), function["generics"])
        params = [spell.type(ty) for _, ty in inputs]
        is_method = bool(inputs) and inputs[0][0] == "self"
        if is_method and params[0].startswith("&'_"):
            # A free function has no rule that ties an elided lifetime to its first argument.
            params[0] = params[0].replace("'_", "'this", 1)
            generics.lifetimes.append("'this")
            spell.elided_lifetime = "'this"
        result = spell.type(function["sig"]["output"] or {"tuple": []})
        turbofish = f"::<{', '.join(spell.generics(function['generics']).params)}>"
        args = [f"a{n}" for n in range(len(inputs))]
        if is_method:
            call = f"a0.{label.rsplit('::')[-1]}{turbofish}({', '.join(args[1:])})"
            self._add(f"the method {label}", generics, params, result, call, spell)
        if path:
            self._add(
                f"the function {label}",
                generics,
                params,
                result,
                exact_call(path + turbofish, args),
                spell,
            )

    def _fields(self, item: Json) -> Fields:
        owner, inner = tagged(item["inner"])
        shape, content = tagged(inner["kind"])
        if content is None:
            shape, every = "unit", []
        else:
            every = list(map(self.crate.item, content if shape == "tuple" else content["fields"]))
        public = [each for each in every if owner == "variant" or each["visibility"] == "public"]
        types = {each["name"]: each["inner"]["struct_field"] for each in public}
        fields = Fields(shape, types, public == every and is_exhaustive(item))
        if owner == "variant" and not fields.is_open:
            raise Unsupported(f"the non-exhaustive variant {item['name']}")
        return fields

    def _add_fields(self, item: Json, path: str) -> None:
        if "struct" not in item["inner"]:
            return
        for name, ty in self._fields(item).types.items():
            spell = Speller(self.crate, type_of(item))
            generics = spell.generics(item["inner"]["struct"]["generics"])
            params, result = [spell.type(type_of(item))], f"*mut {spell.type(ty)}"
            self._add(
                f"the field {path}::{name}", generics, params, result, f"&raw mut a0.{name}", spell
            )

    def _add_literals(self, item: Json, path: str) -> None:
        if "struct" in item["inner"]:
            self._add_literal(item, self._fields(item), path)
            return
        variants = list(map(self.crate.item, item["inner"]["enum"]["variants"]))
        fields = {f"{path}::{variant['name']}": self._fields(variant) for variant in variants}
        for variant, each in fields.items():
            self._add_literal(item, each, variant)
        patterns = [each.constructor(variant) for variant, each in fields.items()]
        patterns += [] if is_exhaustive(item) else ["_"]
        arms = "".join(f"{pattern} => (), " for pattern in patterns)
        spell = Speller(self.crate)
        generics = spell.generics(item["inner"]["enum"]["generics"])
        params = [spell.type(type_of(item))]
        self._add(f"a match on {path}", generics, params, "()", f"match a0 {{ {arms} }}", spell)
        if all(each.shape == "unit" for each in fields.values()):
            value = -1
            for name, entry in zip(fields, variants, strict=True):
                given = entry["inner"]["variant"]["discriminant"]
                value = int(given["value"]) if given else value + 1
                self.lines.append((f"the value of {name}", f"assert!({name} as i128 == {value});"))

    def _add_literal(self, item: Json, fields: Fields, path: str) -> None:
        if not fields.is_open:
            return
        spell = Speller(self.crate, type_of(item))
        generics = spell.generics(tagged(item["inner"])[1]["generics"])
        whole, parts = spell.type(type_of(item)), list(map(spell.type, fields.types.values()))
        literal = fields.constructor(path)
        self._add(f"a literal of {path}", generics, parts, whole, literal, spell)
        values = "".join(f"a{n}, " for n in range(len(parts)))
        taken = f"match a0 {{ {literal} => ({values}), _ => loop {{}} }}"
        result = f"({''.join(f'{part}, ' for part in parts)})"
        self._add(f"a pattern of {path}", generics, [whole], result, taken, spell)

    def _add_trait(self, trait: Json, path: str) -> None:
        """Implements the trait with and without its provided methods."""
        spell = Speller(self.crate)
        generics = spell.generics(trait["generics"])
        bound, supertraits = path + generics.arguments(), spell.bounds(trait["bounds"])
        methods = {
            each["name"]: each["inner"]["function"] for each in map(self.crate.item, trait["items"])
        }
        required = {name: method for name, method in methods.items() if not method["has_body"]}
        for label, chosen in (("required", required), ("all", methods)):
            head = f"impl{generics.declaration(f'This: {supertraits}')} {bound} for Own<This>"
            body = " ".join(method_stub(name, method, spell) for name, method in chosen.items())
            line = f"struct Own<This>(This); {head} {{ {body} }}"
            self.lines.append((f"an impl of {path} with {label} methods", line))
        head = f"fn check{generics.declaration(f'This: {bound}')}()"
        need = f"fn need<This: {supertraits}>() {{}} {head} {{ need::<This>() }}"
        self.lines.append((f"the supertraits of {path}", need))
        if trait["is_dyn_compatible"]:
            line = f"fn check{generics.declaration()}(_: &dyn {bound}) {{}}"
            self.lines.append((f"the type dyn {path}", line))

    def _add_impls(self, item: Json) -> None:
        """Adds the impls of a type or trait, but not the blanket impls that happen to cover it."""
        inner = tagged(item["inner"])[1]
        ids = {*inner.get("impls", []), *inner.get("implementations", [])} - self._seen_impls
        self._seen_impls |= ids
        for impl in (self.crate.item(each)["inner"]["impl"] for each in sorted(ids)):
            members = list(map(self.crate.item, impl["items"]))
            if not impl["trait"]:
                self._add_members(impl, [m for m in members if m["visibility"] == "public"])
            elif not impl["blanket_impl"] and not impl["is_negative"]:
                self._add_trait_impl(impl, members)

    def _add_members(self, impl: Json, members: list[Json]) -> None:
        for member in members:
            spell = Speller(self.crate, impl["for"])
            owner, owner_id = spell.type(impl["for"]), impl["for"]["resolved_path"]["id"]
            path = "" if spell.unnameable else f"<{owner}>::{member['name']}"
            label = f"{self.crate.defined_at(owner_id)}::{member['name']}"
            kind, inner = tagged(member["inner"])
            if kind == "function":
                self._add_function(inner, path, label, impl)
            elif path:
                self._add_constant(inner["type"], path, label, spell)

    def _add_trait_impl(self, impl: Json, members: list[Json]) -> None:
        if self.crate.defined_at(impl["trait"]["id"]).rsplit("::")[-1] in UNUSABLE_TRAITS:
            return
        spell = Speller(self.crate, impl["for"])
        generics, owner = spell.generics(impl["generics"]), spell.type(impl["for"])
        associated = tuple(
            f"{member['name']} = {spell.type(member['inner']['assoc_type']['type'])}"
            for member in members
            if "assoc_type" in member["inner"]
        )
        spell.elided_lifetime = ANY_LIFETIME
        bound = spell.path(impl["trait"], associated)
        # A lifetime that only the trait has, as in `Deserialize<'de>`, is the caller's to choose.
        free = [each for each in generics.lifetimes if each not in owner]
        generics = replace(
            generics, lifetimes=[each for each in generics.lifetimes if each in owner]
        )
        this = f"This: ?Sized + for<{', '.join([*free, ANY_LIFETIME])}> {bound}"
        need = f"fn need{generics.declaration(this)}(_: &This) {generics.where_clause()} {{}}"
        call = f"{{ {need} need::<{', '.join([*generics.params, '_'])}>(a0) }}"
        named = self.crate.defined_at(min(spell.unnameable)) if spell.unnameable else owner
        self._add(f"the impl of {bound} for {named}", generics, [f"&{owner}"], "()", call, spell)

    def _add(
        self,
        label: str,
        generics: Generics,
        params: list[str],
        result: str,
        expression: str,
        spell: Speller,
    ) -> None:
        self.checks.append(
            Check(label, generics, params, result, expression, set(spell.unnameable))
        )


def is_exhaustive(item: Json) -> bool:
    return "non_exhaustive" not in item["attrs"]


def type_of(item: Json) -> Json:
    """Returns the type of a struct or enum, with its own generic parameters as arguments."""
    args = [
        {"lifetime": each["name"]}
        if "lifetime" in each["kind"]
        else {"type": {"generic": each["name"]}}
        for each in tagged(item["inner"])[1]["generics"]["params"]
    ]
    angle_bracketed = {"angle_bracketed": {"args": args, "constraints": []}}
    return {"resolved_path": {"id": item["id"], "args": angle_bracketed}}


def exact_call(function: str, args: list[str]) -> str:
    """Spells a call in which no argument is coerced."""
    types = "".join(f"A{n}, " for n in range(len(args)))
    values = "".join(f"{arg}, " for arg in args)
    params = f"({values}): ({types}), function: impl FnOnce({types}) -> R"
    return f"{{ fn call<{types}R>({params}) -> R {{ function({values}) }} call(({values}), {function}) }}"


def method_stub(name: str, method: Json, spell: Speller) -> str:
    generics, signature = spell.generics(method["generics"]), method["sig"]
    params = ", ".join(f"{each}: {spell.type(ty)}" for each, ty in signature["inputs"])
    result = spell.type(signature["output"] or {"tuple": []})
    head = f"fn {name}{generics.declaration()}({params}) -> {result} {generics.where_clause()}"
    return f"{head} {{ loop {{}} }}"
