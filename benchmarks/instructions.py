"""The rules that are compiled from public agents' instructions: python benchmarks/instructions.py FOLDER

FOLDER holds the source of ADK agents. It is parsed, and none of it is run. Each rule is printed with its
directive, so that a reader can judge it.
"""

import argparse
import ast
import re
import warnings
from collections import defaultdict
from pathlib import Path

from spanscore.scorers.adherence.compiler import compile_instruction

# These run inside the model, so no rule is compiled for them.
BUILT_IN = ("google_search", "url_context", "built_in_code_execution")


class Sources:
    """The values that a folder's modules give to names. Of several, the one in the nearest file is taken."""

    def __init__(self, folder):
        self.trees, self.values = {}, defaultdict(list)
        for path in sorted(Path(folder).rglob("*.py")):
            try:
                with warnings.catch_warnings(action="ignore"):
                    self.trees[path] = ast.parse(path.read_bytes())
            except (SyntaxError, ValueError):
                continue
            for node in ast.walk(self.trees[path]):
                if isinstance(node, ast.Assign):
                    self.values[last_name(node.targets[0])].append((path, node.value))
                elif isinstance(node, ast.FunctionDef) and isinstance(node.body[-1], ast.Return):
                    self.values[node.name].append((path, node.body[-1].value))

    def resolve(self, node, path):
        def nearness(found):
            return sum(ours == theirs for ours, theirs in zip(path.parts, found[0].parts, strict=False))

        return max(self.values.get(last_name(node), ()), key=nearness, default=(path, None))

    def text(self, node, path, depth=6):
        if node is None or not depth:
            return ""
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str) else ""
        if isinstance(node, ast.JoinedStr | ast.BinOp):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node.left, node.right]
            return "".join(self.text(part, path, depth - 1) for part in parts)
        if isinstance(node, ast.FormattedValue):
            return self.text(node.value, path, depth - 1) or "{value}"
        if isinstance(node, ast.Call) and last_name(node) in ("format", "strip", "dedent"):
            inner = node.args[0] if last_name(node) == "dedent" else getattr(node.func, "value", None)
            return self.text(inner, path, depth - 1)
        path, value = self.resolve(node, path)
        return self.text(value, path, depth - 1)

    def tool_name(self, node, path, depth=3):
        if isinstance(node, ast.Call):
            given = {each.arg: each.value for each in node.keywords}
            if "name" in given:
                return self.text(given["name"], path)
            inner = given.get("agent") or given.get("func") or next(iter(node.args), None)
            return self.tool_name(inner, path, depth - 1) if inner and depth else ""
        where, value = self.resolve(node, path)
        is_wrapper = isinstance(value, ast.Call) and re.search("Agent$|Tool$", last_name(value))
        return self.tool_name(value, where, depth - 1) if is_wrapper and depth else last_name(node)

    def agents(self):
        """Each distinct instruction, with its file and its agent's tools."""
        seen = set()
        for path, tree in self.trees.items():
            for call in ast.walk(tree):
                if not isinstance(call, ast.Call) or last_name(call) not in ("Agent", "LlmAgent"):
                    continue
                given = {each.arg: each.value for each in call.keywords}
                instruction = self.text(given.get("instruction"), path)
                if instruction.strip() and instruction not in seen:
                    seen.add(instruction)
                    tools = [self.tool_name(each, path) for each in getattr(given.get("tools"), "elts", ())]
                    tools += ["transfer_to_agent"] * ("sub_agents" in given)
                    yield path, instruction, [name for name in tools if name and name not in BUILT_IN]


def last_name(node):
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", None) or getattr(node, "id", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    agents = found = rules = 0
    for path, instruction, tools in Sources(folder).agents():
        directives = compile_instruction(instruction, {name: {} for name in tools})
        agents, found = agents + 1, found + len(directives)
        for directive in directives:
            for rule in directive.rules:
                rules += 1
                print(f"{rules}. {path.relative_to(folder)}\n   {directive.text}\n   => {rule.summary}")
    print(f"{agents} instructions, {found} directives, {rules} rules")


if __name__ == "__main__":
    main()
