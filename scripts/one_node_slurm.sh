#!/usr/bin/env bash
# Run a command beside a real Slurm cluster of one node, which ends with it. Installs Slurm if need be. Needs root on Debian.
# The cluster has no authentication, so it lives in a network namespace that nothing else can reach.
#
# usage: one_node_slurm.sh COMMAND...
set -euo pipefail

if [ "${1:?give a command}" != --inside ]; then
    if ! type slurmctld slurmd sbatch ip >/dev/null 2>&1; then
        apt-get update -q
        DEBIAN_FRONTEND=noninteractive apt-get install -y -q slurmctld slurmd slurm-client iproute2
    fi
    exec unshare --net --uts "$0" --inside "$@"
fi
shift

ip link set lo up
ip address add 127.0.0.2/8 dev lo # name look-ups give no IPv4 address to a machine that has only 127.0.0.1
hostname localhost

state=$(mktemp -d)
daemons=()
finish() {
    scancel --user=root 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$state"
}
trap finish EXIT

export SLURM_CONF=$state/slurm.conf
# The node claims more than it may have, so that jobs run side by side. Its two GPUs are only device files.
cat >"$SLURM_CONF" <<EOF
ClusterName=dragon
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
StateSaveLocation=$state
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
GresTypes=gpu
NodeName=localhost CPUs=8 RealMemory=65536 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=other Nodes=localhost State=UP
EOF
printf 'Name=gpu File=%s Flags=nvidia_gpu_env\n' /dev/null /dev/zero >"$state/gres.conf"
for daemon in slurmctld slurmd; do
    "$daemon" -D >"$state/$daemon.log" 2>&1 &
    daemons+=($!)
done

until [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ]; do
    if [ "$SECONDS" -gt 90 ]; then
        cat "$state"/*.log >&2
        echo "Error: Slurm did not start" >&2
        exit 1
    fi
    sleep 1
done
ONE_NODE_SLURM=1 "$@"
