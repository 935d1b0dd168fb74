"""The real Phoenix and MLflow, on loopback and with their telemetry off."""

from contextlib import contextmanager

import requests
from programs import eventually, free_port, installed, running

# Phoenix's gRPC server would listen on every address, and has no switch.
PHOENIX = """
import sys
from phoenix.server.grpc_server import GrpcServer
async def nothing(*_, **__): pass
GrpcServer.__aenter__ = GrpcServer.__aexit__ = nothing
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""


@contextmanager
def serving(command, port, health, **variables):
    with running(command, port, **variables):
        eventually(lambda: requests.get(f"http://127.0.0.1:{port}/{health}", timeout=30).ok)
        yield f"http://127.0.0.1:{port}"


def phoenix(folder):
    port = free_port()
    return serving(
        [installed("phoenix/bin/python"), "-c", PHOENIX],
        port,
        "healthz",
        PHOENIX_HOST="127.0.0.1",
        PHOENIX_PORT=port,
        PHOENIX_WORKING_DIR=folder,
        PHOENIX_TELEMETRY_ENABLED="false",
        PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
        PHOENIX_DISABLE_AGENT_ASSISTANT="true",
    )


def mlflow(folder):
    port = free_port()
    command = [
        installed("mlflow/bin/python"),
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
    ]
    command += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    return serving(
        [*command, "--artifacts-destination", folder / "artifacts"],
        port,
        "health",
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_MODEL_CATALOG_URI="",
    )
