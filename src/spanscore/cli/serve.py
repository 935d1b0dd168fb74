"""`spanscore serve`"""

from __future__ import annotations

import asyncio
import logging
import os
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from spanscore.cli.common import BadInput, load_object, load_scoring, note, scoring_options
from spanscore.config import ConfigError, Settings, load_settings
from spanscore.gateway.backend import Backend, address_of, backend_for
from spanscore.gateway.privacy import Cleaner
from spanscore.gateway.receivers import Listening
from spanscore.gateway.server import Gateway
from spanscore.gateway.store import Limits
from spanscore.gateway.worker import Setup
from spanscore.otel.attributes import Privacy
from spanscore.otel.exporters import SIGNALS, Signal

_PORT, _POSITIVE = click.IntRange(1, 65535), click.FloatRange(0, 1e9, min_open=True)
_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@click.command(context_settings={"show_default": True})
@click.option("--endpoint", metavar="URL", help="The backend. [default: OTEL_EXPORTER_OTLP_ENDPOINT]")
@click.option("--data-dir", type=Path, default=".spanscore-gateway", help="The folder of the store.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--http-port", type=_PORT, default=4318, help="For OTLP over HTTP, and /healthz.")
@click.option("--grpc-port", type=_PORT, default=4317, help="For OTLP over gRPC.")
@click.option(
    "--token", envvar="SPANSCORE_GATEWAY_TOKEN", show_envvar=True, help="Senders must give this bearer token."
)
@click.option("--tls-cert", type=_PEM, help="Serve TLS with this certificate.")
@click.option("--tls-key", type=_PEM, help="The certificate's key.")
@click.option("--strip-content", is_flag=True, help="Remove prompts, answers and results after scoring.")
@click.option("--redact", metavar="MODULE:NAME", help="A function for every string of content that leaves.")
@click.option("--wait", type=_POSITIVE, default=30, metavar="SECONDS", help="For the rest of a run.")
@click.option("--keep-hours", type=_POSITIVE, default=24, metavar="N", help="Keep idle sessions as evidence.")
@click.option(
    "--max-disk-mb", type=_POSITIVE, default=2000, metavar="N", help="Past this, senders must wait."
)
@click.option(
    "--max-body-mb", type=click.FloatRange(0.001, 2000), default=64, metavar="N", help="Packed or unpacked."
)
@click.option("--jobs", type=click.IntRange(1), default=_CORES, help="Score in this many processes.")
@scoring_options
def serve(**options: Any) -> None:
    """Receive OTLP, score the agents' runs in it, and send it on to a backend."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    listening, jobs = _listening(options), options["jobs"]
    try:
        settings = load_settings(options["config"], model=options["model"], wait_for_model=True)
        backends = _backends(options["endpoint"], listening)
        # Each process has a judge of its own, so they share out the budget.
        budget = {"judge_calls_per_minute": max(settings.judge_calls_per_minute // jobs, 1)}
        setup = Setup(
            partial(
                load_scoring,
                settings.model_copy(update=budget),
                options["scorers"],
                options["expected_route"],
            ),
            partial(_cleaner, settings, options["redact"], options["strip_content"]),
            options["data_dir"].absolute(),
            Limits(options["wait"], options["keep_hours"] * 3600, int(options["max_disk_mb"] * 1e6)),
            frozenset(backends),
            jobs,
        )
        asyncio.run(Gateway(settings, setup, backends).serve(listening, partial(_announce, listening)))
    except ConfigError as error:
        raise BadInput(str(error)) from None


def _listening(options: dict[str, Any]) -> Listening:
    certificate, key = options["tls_cert"], options["tls_key"]
    if bool(certificate) != bool(key):
        raise BadInput("Give both --tls-cert and --tls-key.")
    if options["token"] is not None and not options["token"].strip():
        raise BadInput("--token is empty.")
    return Listening(
        options["host"],
        options["http_port"],
        options["grpc_port"],
        int(options["max_body_mb"] * 1e6),
        options["token"],
        (certificate, key) if certificate else None,
    )


def _backends(endpoint: str | None, listening: Listening) -> dict[Signal, Backend]:
    for signal in SIGNALS:
        try:
            url = urlsplit(address_of(signal, endpoint))
            is_itself = url.port in (listening.http_port, listening.grpc_port)
        except ValueError as error:
            raise BadInput(f"The backend's endpoint is no URL: {error}.") from None
        if is_itself and url.hostname in (*_LOOPBACK, listening.host):
            raise BadInput(f"The backend's endpoint is the gateway's own port {url.port}. Give --endpoint.")
    backends = {signal: backend for signal in SIGNALS if (backend := backend_for(signal, endpoint))}
    if "traces" not in backends:
        raise BadInput("Spans need somewhere to go. Give --endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT.")
    for signal in (each for each in SIGNALS if each not in backends):
        note(f"There is no endpoint for {signal}, so they are dropped.")
    return backends


def _cleaner(settings: Settings, redact: str | None, strips: bool) -> Cleaner:
    hook = load_object(redact) if redact else None
    if redact and not callable(hook):
        raise BadInput(f"{redact} is not a function.")
    return Cleaner(Privacy(settings.capture_content and not strips, hook), strips)


def _announce(listening: Listening) -> None:
    note(f"Listening on {listening.host}: HTTP on {listening.http_port}, gRPC on {listening.grpc_port}.")
    if listening.host not in _LOOPBACK and not listening.token:
        note("warning: anyone who can reach these ports can send spans. Set SPANSCORE_GATEWAY_TOKEN.")
