#!/usr/bin/env bash
# Puts ADK for TypeScript, Phoenix, MLflow and Langfuse's client into .cache, for the tests. Needs npm.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/environment.sh
install "[test-all]"

# Each has an environment of its own, since they pin other versions than ADK does.
apart() {
  "$bin/uv" venv --quiet --allow-existing --python "$bin/python" ".cache/$1"
  "$bin/uv" pip install --quiet --python ".cache/$1/bin/python" "${@:2}"
}
apart phoenix 'arize-phoenix==20.26.*' 'opentelemetry-sdk<1.45' # It imports a class that later SDKs lack.
apart mlflow 'mlflow==3.19.*' 'langfuse==5.3.*'
npm install --prefix .cache/typescript --silent --ignore-scripts --no-audit --no-fund @google/adk@2.0.0
