# shellcheck shell=bash
# Finds a Python with PyTorch. Source it after setup.sh.

# pytorch_python prints PYTORCH_PYTHON, or the Python of conda-forge's CPU build, which it keeps in the cache. That
# is a download of 180 MB, where PyPI's brings gigabytes of CUDA.
# shellcheck disable=SC2154 # setup.sh sets lanewise_cache.
pytorch_python() {
    local prefix=$lanewise_cache/pytorch-2.13
    [ -n "${PYTORCH_PYTHON:-}" ] || conda_prefix "$prefix" lib/python3.12/site-packages/torch/version.py \
        'pytorch=2.13.*=cpu_generic*' python=3.12 numpy pytest ||
        fail "install micromamba or conda, or set PYTORCH_PYTHON to a Python that has torch, numpy and pytest"
    printf '%s\n' "${PYTORCH_PYTHON:-$prefix/bin/python}"
}

# exported_models prints a folder of the cache with the models that tests/tools/onnxruntime/export.py makes.
exported_models() (
    tests=$lanewise_scripts/../../tests/tools/onnxruntime
    key=$(cat "$tests"/{export.py,requirements-export.txt} | cksum)
    folder=$lanewise_cache/exported-${key%% *}
    python=$(pytorch_python) && mkdir -p "$folder" || return
    export PYTHONPATH=$folder/packages LD_LIBRARY_PATH=${python%/bin/*}/lib
    export_once() {
        [ -e "$folder/complete" ] || {
            quietly "$python" -m pip install --no-compile --target "$PYTHONPATH" -r "$tests/requirements-export.txt" &&
                quietly "$python" "$tests/export.py" "$folder" && touch "$folder/complete"
        }
    }
    locked "$folder" export_once && printf '%s\n' "$folder"
)
