#!/usr/bin/env bash
# Installs the build in $1, moves it, and builds and tests the example in $2 against it elsewhere.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/first"
mv "$work/first" "$work/moved prefix"
cp -r "$2" "$work/example"
cd "$work"
PATH="$work/moved prefix/bin:$PATH"

cmake -S example -B build -G Ninja -DCMAKE_PREFIX_PATH="$work/moved prefix" -DCMAKE_BUILD_TYPE=Release
cmake --build build
if [[ -f "moved prefix/lib/gradrig/cuda.so" ]]; then
  test -f build/one_in_eight.cuda.so
fi
plugin=(--plugin build/one_in_eight.so)
gradrig list "${plugin[@]}" | grep 'one-in-eight  *The largest'
gradrig check "${plugin[@]}" --hook one-in-eight --cases 300
gradrig diff "${plugin[@]}" --hook one-in-eight --bucket-cap-mb 0.004 | grep 'pass: 48 results'
ctest --test-dir build -R '(conservation|unbiased)_on_reference' | tee log
grep 'conservation_on_reference .*Passed' log
grep 'unbiased_on_reference .*Skipped' log

# A faulty version forgets the magnitude.
sed -i 's/block.abs().maxCoeff/block.maxCoeff/' example/reference.cpp
cmake --build build
if build/one_in_eight_test --gtest_filter='*.contraction_on_reference' >log; then
  echo "The suite passed the faulty codec." >&2
  exit 1
fi
read -ra replay < <(sed -n 's/^  replay  *//p' log)
("${replay[@]}" || true) | grep 'this is the failure that was saved'
