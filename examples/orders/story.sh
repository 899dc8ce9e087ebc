#!/bin/bash
# The story that examples/demo tells. It runs below `landfall exec`, on a manual clock.
# shellcheck disable=SC2016 # Commands are shown as they are typed, and expanded when they run.
set -euo pipefail

export V=/Volumes/main/landing/orders

chapter() {
    printf '\n\n%s\n%s\n' "$1" "${1//?/=}"
}

say() {
    printf '\n%s\n' "$*" | fold -s -w 96 | sed 's/ $//'
}

# show COMMAND [STATUS]: prints a command, runs it, and checks how it exits.
show() {
    local output status=0

    printf '\n  $ %s\n' "$1"
    output=$(bash -c "$1" 2>&1) || status=$?
    landfall settle
    [ -z "$output" ] || printf '%s\n' "    ${output//$'\n'/$'\n'    }"
    if [ "$status" -ne "${2:-0}" ]; then
        echo "That exited $status, where the story expects ${2:-0}." >&2
        exit 1
    fi
}

say "This is Landfall: Unity Catalog volumes on your own machine. It has just mounted a /Volumes" \
    "that only this demo sees, on a clock that moves only when told to. Lines marked [log] are" \
    "the daemon's own. Below, \$V is $V."

chapter "1. A policy says who may do what"
show 'cat policy.yaml'
say "You are the analyst, so you may not write, with any program."
show 'touch $V/mine.csv' 1
show 'landfall can analyst write $V' 1

chapter "2. A job waits for files"
say "This is Databricks' own trigger: run once no file has come for 60 s, and no sooner than" \
    "900 s after the last run."
show 'cat orders.yaml'

chapter "3. Nobody sees half a file"
say "The producer opens a.csv, writes the first of two rows, and stalls with the file open."
coproc producer {
    landfall as producer -- sh -c 'exec 3>$V/a.csv; echo 1,tea >&3; echo; read -r _; echo 2,jam >&3'
}
producer_process=$!
read -r <&"${producer[0]}"
show 'cat $V/a.csv' 1
say "It writes the second row and closes the file, which appears whole. The time is 0 s."
echo >&"${producer[1]}"
wait "$producer_process"
landfall settle
show 'cat $V/a.csv'

chapter "4. A writer that is killed leaves nothing"
show "landfall as producer -- sh -c 'exec 3>\$V/torn.csv; echo 3,fi >&3; kill -9 \$\$'" 137
show 'ls $V'

chapter "5. Three files make one run"
say "Two more files come, at 30 s and at 50 s. Each starts the quiet minute again."
show 'landfall clock advance 30s'
show "landfall as producer -- sh -c 'seq 3 >\$V/b.csv'"
show 'landfall clock advance 20s'
show "landfall as producer -- sh -c 'mkdir -p \$V/eu/de/berlin; seq 4 >\$V/eu/de/berlin/c.csv'"
say "At 109 s there is no run yet."
show 'landfall clock advance 59s'
show 'landfall runs'
say "At 110 s there is one, with all three files. Its task reads them as etl."
show 'landfall clock advance 1s'
show 'landfall files 1'
show 'landfall logs 1'

chapter "6. The cooldown holds the next run back"
say "A file comes at 200 s. Its quiet minute ends at 260 s, but the cooldown lasts until" \
    "110 + 900 = 1,010 s, which is 00:16:50."
show 'landfall clock advance 90s'
show "landfall as producer -- sh -c 'seq 5 >\$V/d.csv'"
show 'landfall jobs'
show 'landfall clock advance 810s'
show 'landfall runs'
show 'landfall logs 2'

chapter "That was 17 minutes on the job's clock"
say "Each file was in exactly one run. For a shell with the same /Volumes to try things in:"
printf '\n  %s\n' "build/cli/landfall exec --jobs examples/orders/orders.yaml --clock now -- bash"
echo
