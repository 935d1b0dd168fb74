"""`spanscore doctor`"""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points, version
from importlib.util import find_spec

import click

from spanscore import instrumentor
from spanscore.cli.common import config_option, json_option, out, print_json
from spanscore.cli.diagnosis import Finding, destinations, hidden
from spanscore.config import CAPTURE_VARIABLE, ConfigError, Settings, load_settings
from spanscore.models import load_model
from spanscore.report.terminal import plain, table

_SECRET_NAME = re.compile("HEADERS|KEY|TOKEN|SECRET|PASSWORD|AUTH")
_EXPORTS_PROMPTS = re.compile(
    "openai|anthropic|gemini|genai|generativeai|vertex|litellm|langchain|mcp|traceai", re.I
)
_COVERED = ("openinference.", "opentelemetry.instrumentation.google_genai")
_STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}


@click.command()
@config_option
@json_option
def doctor(config: str | None, as_json: bool) -> None:
    """Check versions, wrap points, settings, checks, where scores go, and the scoring tiers.

    The exit code is 1 if there is a problem.
    """
    findings = list(_examine(config))
    shown = table("check", "", "")
    for finding in findings:
        if as_json:
            print_json(finding._asdict())
        detail = (
            plain(finding.detail)
            + ("\n" if finding.fix else "")
            + plain(finding.fix and f"Fix: {finding.fix}", "bold")
        )
        shown.add_row(finding.check, plain(finding.status, _STYLES[finding.status]), detail)
    if not as_json:
        out().print(shown)
    sys.exit(any(finding.status == "problem" for finding in findings))


def _examine(config: str | None) -> Iterator[Finding]:
    packages = [f"{name} {version(name)}" for name in ("spanscore", "google-adk", "opentelemetry-sdk")]
    yield Finding("versions", "ok", ", ".join([*packages, f"Python {platform.python_version()}"]))
    variables = [
        f"{name}={'***' if _SECRET_NAME.search(name) else hidden(value)}"
        for name, value in sorted(os.environ.items())
        if name.startswith(("OTEL_", "SPANSCORE_", "ADK_"))
    ]
    yield Finding("environment", "ok", ", ".join(variables) or "no OTEL_, SPANSCORE_ or ADK_ variable is set")
    try:
        settings = load_settings(config)
        instrumentor.instrument(config=config, model="local")
    except ConfigError as error:
        yield Finding("settings", "problem", str(error), "Correct that setting.")
        return
    assert instrumentor.active is not None
    patches = instrumentor.active.patches
    instrumentor.uninstrument()
    yield Finding(
        "settings",
        "ok",
        ", ".join(f"{name}={value}" for name, value in settings.model_dump(exclude={"version"}).items()),
    )
    yield Finding("wrap points", "ok", ", ".join(patches.active))
    if patches.missing:
        yield Finding(
            "wrap points",
            "problem",
            f"missing: {', '.join(patches.missing)}",
            "Upgrade spanscore, or pin google-adk to an earlier version.",
        )
    yield _checks(settings)
    yield from destinations(settings)
    yield from _tiers(settings)
    yield _adk_content()
    yield _redaction()


def _checks(settings: Settings) -> Finding:
    """One that does not compile is a problem of the settings."""
    named = [
        f"{agent}: {', '.join(each.name for each in own.checks)}"
        for agent, own in settings.agents.items()
        if own.checks
    ]
    if named:
        return Finding("checks", "ok", f"all compile ({'; '.join(named)})")
    return Finding("checks", "note", "none", "To see what is left unchecked, run `spanscore rules`.")


def _tiers(settings: Settings) -> Iterator[Finding]:
    yield Finding("tier local", "ok", "usable")
    if settings.model == "local":
        yield _optional("tier nli", "transformers", "nli", 'installed; set model = "nli" to use it')
        yield Finding(
            "tier judge", "note", "not chosen", "To use one, set model to a name that ADK resolves."
        )
    else:
        yield _chosen_tier(settings)
    yield _optional("ADK eval", "rouge_score", "eval", "installed")
    yield _optional("Ray", "ray", "ray", "installed")


def _optional(check: str, module: str, extra: str, detail: str) -> Finding:
    if find_spec(module):
        return Finding(check, "ok", detail)
    return Finding(check, "note", "not installed", f"If you need it, pip install 'spanscore[{extra}]'.")


def _chosen_tier(settings: Settings) -> Finding:
    check = "tier nli" if settings.model == "nli" else "tier judge"
    try:
        load_model(settings.model, settings)
    except ConfigError as error:
        return Finding(check, "problem", "not usable", str(error))
    has_key = any(map(os.environ.get, ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT")))
    if settings.model.startswith("gemini") and not has_key:
        return Finding(
            check,
            "problem",
            f"{settings.model} has no key",
            "Set GOOGLE_API_KEY, or the variables for Vertex AI.",
        )
    return Finding(
        check,
        "ok",
        "usable" if settings.model == "nli" else f"ADK resolves {settings.model}; no call was made",
    )


def _redaction() -> Finding:
    """What `redact` and the overlay strip-content.yaml would not cover."""
    others = sorted(
        each.name
        for each in entry_points(group="opentelemetry_instrumentor")
        if _EXPORTS_PROMPTS.search(each.value) and not each.value.startswith(_COVERED)
    )
    limits = [name for name in os.environ if name.startswith("OTEL_") and name.endswith("VALUE_LENGTH_LIMIT")]
    gaps = [f"the instrumentor {name} may export content under keys of its own" for name in others]
    gaps += [f"{name} cuts a value before redact sees it" for name in limits]
    if gaps:
        return Finding("redaction", "note", "; ".join(gaps), "If you rely on redact, turn that off.")
    detail = (
        "redact covers spanscore, ADK and OpenInference, but not a judge's prompt, Python's logging, "
        "ADK's logging plugins, or files and images"
    )
    return Finding("redaction", "ok", detail)


def _adk_content() -> Finding:
    environment = {name: value.lower() for name, value in os.environ.items()}
    if environment.get(CAPTURE_VARIABLE, "") not in ("", "false", "0", "no_content"):
        return Finding(
            "ADK content",
            "note",
            "ADK exports messages itself, and repeats the history on each call",
            f"Unset {CAPTURE_VARIABLE}, and use capture_content for replay.",
        )
    has_old_schema = (
        version("google-adk").startswith("1.")
        or environment.get("ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN") == "1"
    )
    if has_old_schema and environment.get("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS") not in ("false", "0"):
        return Finding(
            "ADK content",
            "note",
            "ADK puts prompts and tool results on its spans",
            "To stop that, set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=false.",
        )
    return Finding("ADK content", "ok", "ADK exports no content")
