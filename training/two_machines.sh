#!/bin/sh
# Trains one model on two machines. Run it on both, with index 0 on the first and 1 on the second:
#   training/two_machines.sh FIRST_HOST:PORT SECOND_HOST:PORT INDEX DATA --out RUN [other sgr train options]
# Each machine needs its own copy of DATA. Only the first writes RUN. After a crash, run both again.
# TensorFlow's workers neither authenticate nor encrypt, so use a network that you trust.
set -eu
if [ $# -lt 4 ]; then
    echo "Usage: $0 FIRST_HOST:PORT SECOND_HOST:PORT INDEX DATA [options]" >&2
    exit 2
fi
export TF_CONFIG="{\"cluster\": {\"worker\": [\"$1\", \"$2\"]}, \"task\": {\"type\": \"worker\", \"index\": $3}}"
shift 3
exec sgr train "$@"
