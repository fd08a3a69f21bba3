#!/bin/bash
@@directives

# Slurm signals s4jax itself. This script must outlive it, or it would have no time to save.
trap '' TERM

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
address=$(sinfo --all --noheader --nodes="${nodes[0]}" --format=%o)
coordinator=$address:$((20000 + SLURM_JOB_ID % 10000))

# A step for each node: a single srun gives only the highest status, which hides a fatal one.
steps=()
for index in "${!nodes[@]}"; do
  words=(@@program @@place @@flags)
  # As one word, since srun takes a lone colon for the start of another program.
  srun --nodes=1 --ntasks=1 --nodelist="${nodes[index]}" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --export=ALL bash -c "exec $(printf '%q ' "${words[@]}")" &
  steps+=($!)
done

status=0 fatal=0
for step in "${steps[@]}"; do
  wait "$step"
  code=$?
  case $code in
    0) ;;
    @@fatal) fatal=$code ;;
    *) status=$code ;;
  esac
done
((fatal)) && exit "$fatal"

# One task of an array has the array's own number, which would requeue them all.
job=$SLURM_JOB_ID
[[ $SLURM_ARRAY_JOB_ID ]] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
retry=$((${SLURM_RESTART_COUNT:-0} + 1))
# A job that was cancelled or preempted is no longer RUNNING, and its fate is Slurm's.
state=$(squeue --noheader --jobs="$job" --format=%T)
if ((status && retry <= @@retries)) && [[ $state == RUNNING ]]; then
  echo "launch: status $status; retry $retry of @@retries." >&2
  scontrol requeue "$job"
fi
exit "$status"
