# shellcheck shell=bash
# PREPROC against OpenCV and Pillow, on GStreamer's frames, and through lanewise preprocess.
need 'gstreamer1.0-plugins-base:/usr/lib*/*/gstreamer-1.0/libgstvideotestsrc.so' \
    libgstreamer-plugins-base1.0-dev:/usr/include/gstreamer-1.0/gst/video/video.h
venv=$(full_venv)
run_pytest "$venv" tests/tools/python/frames
run_examples frames "$venv" docs/reference/preprocessing.md
