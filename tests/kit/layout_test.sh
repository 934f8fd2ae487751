#!/usr/bin/env bash
# The rules of the source tree in $1.
set -euo pipefail
cd "$1"
status=0
fail() {
  echo "$1"
  status=1
}

if grep -rniE 'powersgd|dgc|qsgd|top-?k|signum|terngrad' sim; then
  fail "sim/ names a compressor."
fi

while read -r count folder; do
  ((count <= 25)) || fail "$folder has $count source files."
done < <(find api cli compressors datasets emulator gpu kit properties python reference report sim tests -type f \
  -regex '.*\.\(cpp\|hpp\|cu\|cuh\|h\|py\)' -printf '%h\n' | sort | uniq -c)

public=(./*/include/gradrig/*)
while read -r type; do
  grep -qE "^(struct|class) $type( :.*)? \{" "${public[@]}" || fail "$type is mentioned in a public header, but is private."
done < <(sed -nE 's/^(struct|class) (\w+);.*/\2/p' "${public[@]}")
if grep -n '#include "' "${public[@]}"; then
  fail "A public header includes a private one."
fi
exit "$status"
