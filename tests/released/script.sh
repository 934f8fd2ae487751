#!/usr/bin/env bash
# A user's script, with `gradrig` on the PATH and the folder of whole_hook.so as $1.
set -euo pipefail
has() { jq -e "$1" >/dev/null; }

gradrig check --hook fp16+powersgd:rank=2 --cases 20 --seed 3 --ranks 3 --dtype float32 --no-sync 1 \
  --resume-at 2 --inf-at 1/0 --zeros-at '*/1' --static-graph=false --steady=false --ddp 1.8 --threads 2 \
  --schedule overlapped --workers 4 --first-bucket-mb 0.001 --shard 1/2 --skip traffic --fail-fast \
  --replay-dir found --junit out.xml --report out.html --timing --json |
  has '.verdict == "pass" and .cases == 10 and .events.resume == 10 and .events["no-sync"] == 10
    and .seconds > 0 and (.properties | length) >= 15'
gradrig diff --backend cuda-emulated --transport shared-device --trace digits-cnn --iterations 3 \
  --bucket-cap-mb 0.004 --find-unused-parameters --unused-at 1/0/fc1.bias --nan-at 2/1 --json |
  has '.verdict == "pass" and .compared == 18 and .reference_properties[0].name == "conservation"'
gradrig run --model digits-cnn --pattern tied --bandwidth-gbps 10 --latency-us 5 --out out.safetensors --json |
  has '.stats.numel_after == 735 and .estimate.ranks == 2'
gradrig run --trace out.safetensors --hook mean --plugin "$1/whole_hook.so" --json | has '.hook == "mean"'
gradrig train --hook topk --data digits --label label --epochs 1 --batch-size 32 --hidden 16 --lr 0.1 \
  --momentum 0.5 --out trace.safetensors --out-iterations 2 --json | has '.compressed.epochs[0].loss > 0'
gradrig repro start-iter-1 --json | has '.bugs[0].reproduced and .bugs[0].fix_passes'
gradrig list --json | has 'any(.hooks[]; .name == "dgc") and (.bugs | length) >= 25'

for file in "$(dirname "$0")"/counterexamples/*.json; do
  echo "$file"
  (gradrig replay "$file" --json || (($? == 1))) | has .same_failure
done
