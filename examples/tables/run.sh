#!/bin/bash
# A file arrives, a job appends it to a Delta table, and that starts a second job.
# It needs `landfall` on the PATH, and a python3 that has the package deltalake.
# Its arguments go to `landfall exec`, as in: examples/tables/run.sh --python "$PWD/.venv/bin/python"
set -euo pipefail
cd "$(dirname "$0")"

exec landfall exec --policy policy.yaml --jobs jobs.yaml --as producer "$@" -- bash -e <<'END'
printf 'item,quantity\ntea,2\njam,3\n' > /Volumes/main/landing/orders/monday.csv
landfall settle
printf 'item,quantity\nbread,4\n' > /Volumes/main/landing/orders/tuesday.csv
landfall settle

landfall runs
for run in 1 2 3 4; do
    landfall logs "$run"
done
END
