#!/bin/sh
# Run a command beside a real one-node Slurm on loopback, which is stopped afterwards:
#   sudo tests/cluster/one_node_slurm.sh COMMAND...
# It needs Debian's slurmctld, slurmd, slurm-client and munge, and keeps all its state in a
# temporary directory. Use a container or a machine of your own, not a cluster.
set -eu
PATH=$PATH:/usr/sbin
state=$(mktemp -d)
daemons=
trap 'kill $daemons 2>/dev/null; wait; rm -rf "$state"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$state"
mkdir "$state/bin" "$state/controller" "$state/node"
host=$(hostname -s)
port=${SLURM_TEST_PORT:-16817}

export SLURM_CONF="$state/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=credcov
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
JobCompType=jobcomp/filetxt
JobCompLoc=${SLURM_TEST_JOB_LOG:-$state/jobs.txt}
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=$host Default=YES State=UP
CONF

# Snakemake's plugin clears SLURM_* variables before it calls these.
for program in srun sbatch squeue scancel sinfo scontrol; do
    printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v $program)" \
        >"$state/bin/$program"
    chmod +x "$state/bin/$program"
done
PATH=$state/bin:$PATH

mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" >"$state/log" 2>&1 &
daemons=$!
sleep 1
slurmctld -D >>"$state/log" 2>&1 &
daemons="$daemons $!"
slurmd -D >>"$state/log" 2>&1 &
daemons="$daemons $!"

tries=0
until [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]; do
    [ $((tries += 1)) -lt 20 ] || { cat "$state/log" >&2; exit 1; }
    sleep 1
done
"$@"
