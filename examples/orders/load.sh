#!/bin/sh
# The job's task. $LANDFALL_FILES has one line of JSON for each file of this run. The names here
# are plain, so sed will do; a real task would use a JSON parser.
set -eu

sed -E 's/.*"local_path": ?"([^"]*)".*/\1/' "$LANDFALL_FILES" | while read -r file; do
    echo "run $LANDFALL_RUN_ID loads $(wc -l <"$file") rows from $file"
done
