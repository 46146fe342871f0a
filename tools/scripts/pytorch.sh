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
