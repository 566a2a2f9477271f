#!/bin/bash
# Runs on each worker of a TPU VM: tpu_worker.sh {install,start,report,stop} LAUNCH ...
# gcloud runs a command again when its connection drops, so every step is safe to repeat, and
# the trainer is detached from the connection. Exits with 3 if it fails, or 4 if another launch
# has the TPU.
set -Eeu
trap 'exit 3' ERR
verb=$1 launch=$2
shift 2
mkdir -p ~/motion-jax-launch
cd ~/motion-jax-launch

# A step may outlive its connection, and must not overlap its own repeat.
exec 9>step.lock
flock 9

is_training() { ! flock --nonblock trainer.lock true; }

stop() {
  is_training || return 0
  kill -TERM "$(<pid)" || true
  flock --wait 180 trainer.lock true || kill -KILL "$(<pid)" || true
  flock --wait 30 trainer.lock true
}

install() {
  local owner=$1 extras=$2
  if is_training && [[ $(<owner) != "$owner" ]]; then exit 4; fi
  echo "$launch" >launch
  echo "$owner" >owner
  stop
  rm -rf tree inputs
  tar -xzf ~/motion-jax.tar.gz
  # The image's Python may be too old, and uv fetches another.
  PATH=$PATH:$PWD/uv/bin
  command -v uv >/dev/null || python3 -m pip install --quiet --target uv uv
  [[ -x venv/bin/python ]] || uv venv --quiet --python 3.12 venv
  uv pip install --quiet --python venv/bin/python --editable "./tree[$extras]"
}

start() {
  local job=$PWD/jobs/$launch-$1
  shift
  [[ ! -d $job ]] || return 0
  # The trainer inherits this lock, so it lasts exactly as long as the trainer.
  exec 8>trainer.lock
  flock --nonblock 8
  mkdir -p "$job"
  echo 0 >"$job/shown"
  # shellcheck disable=SC2016 # The detached shell expands these.
  PYTHONUNBUFFERED=1 TQDM_MININTERVAL=30 setsid bash -c \
    'cd tree; "$@" 9>&- & echo $! >../pid; exec 9>&-; wait $!; echo $? >"$0/status"' \
    "$job" "$@" </dev/null >"$job/log" 2>&1 &
}

# Prints the output that is new, and then the exit status, "running", or "lost" after a reboot.
report() {
  local job=jobs/$launch-$1 status=lost shown size
  if is_training; then status=running; elif [[ -s $job/status ]]; then status=$(<"$job/status"); fi
  if [[ -f $job/log ]]; then
    shown=$(<"$job/shown") size=$(wc -c <"$job/log")
    tail -c "+$((shown + 1))" "$job/log" | head -c "$((size - shown))"
    echo "$size" >"$job/shown"
  fi
  echo "motion-jax-status=$status"
}

if [[ $verb != install && -f launch && $(<launch) != "$launch" ]]; then exit 4; fi
case $verb in
install) install "$@" ;;
start) start "$@" ;;
report) report "$@" ;;
stop) stop ;;
esac
