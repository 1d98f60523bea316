#!/usr/bin/env bash
# A walk-through: every message is acknowledged, and nothing happens, because the dispatchers are stopped.
# It starts a gateway of its own, and needs psigw on the PATH.
set -euo pipefail

# psigw.sh is on the PATH with the wheel or the archive. In a checkout it is found here.
PATH=$PATH:$(dirname "$0")/../packages/shell
# shellcheck source=packages/shell/psigw.sh
source psigw.sh
psigw_start --config "$(dirname "$0")/demo.toml"

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

echo '# Somebody pauses the domain, and forgets.'
step psigw monitor pause domain

echo -e '\n# The sender sees nothing wrong.'
for _ in 1 2 3; do
  step psigw send "$PSIGW_URL" --from PAYROLL --operation PERSON_SYNC.v1
done

echo -e '\n# But everything stays New. health exits 1, and why names the cause and the command.'
step psigw monitor list
step psigw monitor health || true
step psigw monitor why "$(psigw monitor list --csv --limit 1 | tail -1 | cut -d'"' -f2)"

echo -e '\n# Resuming is enough: nothing needs a resubmit.'
step psigw monitor resume domain
step psigw verify --operation PERSON_SYNC --count 3 --status Done --within 30s
step psigw monitor health
