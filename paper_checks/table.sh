#!/usr/bin/env bash
# Prints the table of paper_checks/README.md from a live run. Fails if any check does.
set -euo pipefail
cd "$(dirname "$0")/.."
rows=$(cargo test --release --test paper_checks -- --show-output --test-threads 2 | grep '^| ' | LC_ALL=C sort -t '|' -k 2,2V -k 4,4)
printf '| Statement | Verdict | Test | Measured |\n|---|---|---|---|\n%s\n' "$rows"
