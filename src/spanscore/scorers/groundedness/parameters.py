"""What a tool's schema and an argument's key say about that argument."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from spanscore.jsonlike import Path
from spanscore.lazy import lazy
from spanscore.record.steps import ToolCall
from spanscore.scorers.text import key_words, wordset

# What the last word of a key suggests. Each is one of the model's features.
_ROLES = {
    "query": "query queries q search keyword term pattern filter regex sql topic",
    "text": """answer body caption command comment content description details explanation expression feedback
        html input instruction label markdown memo message msg note prompt question reason request script
        subject summary task text thought title headline heading path filename filepath directory dir""",
    "id": "id uuid sku reference ref iban zip zipcode postcode phone account ticket isbn number no",
    "name": """name restaurant hotel venue city customer guest person recipient company vendor merchant
        product author artist doctor passenger contact user username assignee owner payee place destination
        origin address location service cluster repo repository database namespace host channel bucket
        deployment""",
    "amount": "amount price cost total fee fare balance payment refund salary budget sum tip charge cents",
    "count": "party guests people persons passengers seats quantity qty replicas tickets count",
    "option": """min max limit timeout page offset retries sort format unit language lang mode type level
        radius depth top interval timezone currency color colour idempotency nonce lat latitude lon lng
        longitude encoding priority severity category tag status size index symbol ticker""",
}
_ROLE_WORDS = {role: wordset(listed) for role, listed in _ROLES.items()}
_EXAMPLE_CUE = re.compile(r"\b(?:e\.g\b|such as|example|instance|like\b)", re.I)


@dataclass
class Parameter:
    call: ToolCall
    path: Path

    @lazy
    def key(self) -> tuple[str, ...]:
        name = next(part for part in reversed(self.path) if isinstance(part, str))
        return tuple(word.rstrip("0123456789") for word in key_words(name)) or ("",)

    @lazy
    def role(self) -> str | None:
        """By the key's last word that has one."""
        if self.key[0] in ("min", "max", "idempotency"):
            return "option"
        if self.key[:2] == ("number", "of") or self.key[0] == "num":
            return "count"
        key = self.key[:-1] if self.key[-1] == "size" and self.key[0] in _ROLE_WORDS["count"] else self.key
        for word in (form for each in reversed(key) for form in (each, each.removesuffix("s"))):
            if role := next((role for role, listed in _ROLE_WORDS.items() if word in listed), None):
                return role
        return None

    @lazy
    def schemas(self) -> list[dict[str, Any]]:
        return _schemas_at(schema_of(self.call), self.path)

    @property
    def is_required(self) -> bool:
        at = max(at for at, part in enumerate(self.path) if isinstance(part, str))
        holders = _schemas_at(schema_of(self.call), self.path[:at])
        return any(
            self.path[at] in each["required"] for each in holders if isinstance(each.get("required"), list)
        )

    def offers(self, text: str) -> bool:
        """Whether the schema has this value as a choice or as the default."""
        offered = (
            each
            for node in self.schemas
            for each in (*(node.get("enum") or ()), node.get("default"), node.get("const"))
        )
        return text.lower() in (str(each).lower() for each in offered if each is not None)

    @property
    def gives_examples(self) -> bool:
        declared = self.call.declared_tools.value.get(self.call.name, {})
        texts = [node["description"] for node in self.schemas if node.get("description")]
        return any(_EXAMPLE_CUE.search(str(each)) for each in texts or [declared.get("description")])


def schema_of(call: ToolCall) -> dict[str, Any]:
    parameters = call.declared_tools.value.get(call.name, {}).get("parameters")
    return parameters if isinstance(parameters, dict) else {}


def _schemas_at(schema: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """The parts of a JSON Schema that describe the value at `path`."""

    def alternatives(node: Any, depth: int = 0) -> list[dict[str, Any]]:
        if not isinstance(node, dict) or depth > 4:
            return []
        nested = [each for key in ("anyOf", "oneOf", "allOf", "any_of") for each in node.get(key) or ()]
        if isinstance(reference := node.get("$ref"), str):
            nested.append((schema.get("$defs") or {}).get(reference.rpartition("/")[2]))
        return [node, *(each for inner in nested for each in alternatives(inner, depth + 1))]

    nodes = alternatives(schema)
    for part in path:
        inner = (
            node.get("items") if isinstance(part, int) else (node.get("properties") or {}).get(part)
            for node in nodes
        )
        nodes = [each for node in inner for each in alternatives(node)]
    return nodes
