# shellcheck shell=bash
# PREPROC against OpenCV, on GStreamer's frames, and through lanewise preprocess.
need 'gstreamer1.0-plugins-base:/usr/lib*/*/gstreamer-1.0/libgstvideotestsrc.so'
venv=$(full_venv)
run_pytest "$venv" tests/python/frames
