# shellcheck shell=bash
# A gateway for a Bash script. With psigw's package on the PATH: source psigw.sh; psigw_start [FLAG...]

# Starts `psigw serve` with these flags on free ports, and exports PSIGW_URL and PSIGW_ADMIN, which psigw's commands
# read. The gateway lives while file descriptor 9 is open, so it ends with the script and what the script started.
psigw_start() {
  local folder line log=
  folder=$(mktemp -d) && mkfifo "$folder/output" || return

  exec 9> >(
    exec psigw serve --exit-with-stdin --store memory --listen 127.0.0.1:0 --admin 127.0.0.1:0 "$@" \
      >"$folder/output" 2>&1 9>&-
  )
  while IFS= read -r line && [[ $line != *'psigw is ready: '* ]]; do
    log+=$line$'\n'
  done <"$folder/output"
  rm -r "$folder"

  if [[ ! $line =~ senders\ ([^ ]+)\ admin\ ([^ ]+) ]]; then
    printf 'psigw did not start:\n%s' "$log" >&2
    return 1
  fi
  export PSIGW_URL=${BASH_REMATCH[1]} PSIGW_ADMIN=${BASH_REMATCH[2]}
}

psigw_stop() {
  exec 9>&-
}
