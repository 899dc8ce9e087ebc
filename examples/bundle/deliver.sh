#!/bin/sh
# Two shops deliver, a quiet minute passes, and one run totals their orders.
set -eu

landing=$(echo /Volumes/*/*sales/landing)
printf 'product,quantity\ntea,2\ncocoa,1\n' | landfall as shops -- dd of="$landing/north.csv" status=none
printf 'product,quantity\ntea,3\n' | landfall as shops -- dd of="$landing/south.csv" status=none

landfall clock advance 60s
landfall runs
landfall logs 1 count
landfall logs 1 refresh
