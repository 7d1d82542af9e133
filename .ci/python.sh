# SPDX-License-Identifier: Apache-2.0
# Sourced after lib.sh by the scripts that run the real frameworks. Needs Python 3.11 as python3.
environments=$(realpath -m "${SHARDMATH_ENVIRONMENTS:-build-environments}")

# The CPU only, and no search for an accelerator, cloud metadata or another host.
export PJRT_DEVICE=CPU JAX_PLATFORMS=cpu TPU_SKIP_MDS_QUERY=1 CUDA_VISIBLE_DEVICES=
export GLOO_SOCKET_IFNAME=lo TF_CPP_MIN_LOG_LEVEL=2 PYTHONUNBUFFERED=1
unset PYTHONDONTWRITEBYTECODE # or each import of torch compiles it anew

need_tools() {
  [[ -x $environments/tools/bin/uv ]] && return
  python3 -m venv "$environments/tools"
  "$environments/tools/bin/pip" install -q --disable-pip-version-check uv==0.13.15 nanobind==3.1.0
}

# Makes $environments/NAME hold exactly what .ci/requirements/NAME.txt lists. A second argument
# names another Python for it.
need_environment() {
  need_tools
  local uv=$environments/tools/bin/uv folder=$environments/$1
  [[ -d $folder ]] || "$uv" venv -q --python "${2:-$environments/tools/bin/python}" "$folder"
  "$uv" pip sync -q --python "$folder/bin/python" ".ci/requirements/$1.txt"
}

# Prints the path of a Python 3.12: the machine's own, or else one that micromamba installs from
# conda-forge. Prints nothing if the machine has neither program.
find_python_3_12() {
  local python
  if python=$(command -v python3.12) && "$python" -V &>/dev/null; then
    echo "$python"
    return
  fi
  python=$environments/python3.12/bin/python
  if [[ ! -x $python ]]; then
    command -v micromamba >/dev/null || return 0
    micromamba create -q -y -p "$environments/python3.12" --override-channels -c conda-forge \
      python=3.12 >&2 || return
  fi
  echo "$python"
}

# Builds the nanobind project in the first folder into the second, once for all environments of
# one Python. A third argument names another Python.
build_extension() {
  need_packages cmake ninja-build g++
  need_tools
  local python=$environments/tools/bin/python
  cmake -S "$1" -B "$2" -G Ninja -DPython_EXECUTABLE="${3:-$python}" -DCMAKE_CXX_FLAGS="-O2 -DNDEBUG" \
    -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)" >/dev/null
  cmake --build "$2"
}

# Builds the safetensors example into the given folder, and tells the Python scripts where it is.
build_load_share() {
  need_packages cmake ninja-build g++ nlohmann-json3-dev
  export SHARDMATH_LOAD_SHARE=$PWD/$1/project/examples/safetensors/load_share
  cmake -S . -B "$1/project" -G Ninja -DCMAKE_CXX_FLAGS="-O2 -DNDEBUG" \
    -DSHARDMATH_BUILD_TESTS=OFF -DSHARDMATH_BUILD_BENCHMARKS=OFF >/dev/null
  cmake --build "$1/project" --target load_share
}
