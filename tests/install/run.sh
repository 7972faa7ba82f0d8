#!/usr/bin/env bash
# Installs anystride in a clean environment outside the checkout, and runs the quick benchmark,
# once for each route that is named:
#
#   sdist   the source distribution, which pip builds
#   wheel   a wheel built from the checkout
#   git     the last commit, from a git URL
#
# Each compiles the library once. $PYTHON needs the `build` package. The installed C++ package has
# its test in tests/CMakeLists.txt.
set -euo pipefail

if [[ ! " $* " =~ ^(\ (sdist|wheel|git))+\ $ ]]; then
  echo "usage: $0 {sdist|wheel|git}..." >&2
  exit 2
fi

checkout=$(cd "$(dirname "$0")/../.." && pwd)
python=$(realpath --no-symlinks "$(command -v "${PYTHON:-python3}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

for route in "$@"; do
  mkdir "$scratch/$route"
  cd "$scratch/$route"
  if [[ $route == git ]]; then
    package=git+file://$checkout
  else
    "$python" -m build "--$route" --outdir dist "$checkout"
    package=$(echo dist/anystride-*)
  fi
  "$python" -m venv venv
  venv/bin/pip install --disable-pip-version-check --quiet "$package"
  venv/bin/anystride bench --quick
  # The stubs, and the source that accelerate() compiles.
  ls venv/lib/python*/site-packages/anystride/{_core.pyi,py.typed,torch/bridge/bridge.cpp}
done
