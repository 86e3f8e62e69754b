#!/bin/bash
# Runs a command beside a one-node SLURM. Start it under `unshare --net --uts --pid --fork --kill-child`:
# the daemons then see nothing but loopback, and end with the command.
set -euo pipefail
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
chmod 755 "$site"
ip link set lo up
# SLURM resolves names with AI_ADDRCONFIG, which ignores 127.0.0.1 alone.
ip address add 127.0.0.2/8 dev lo
hostname localhost

(umask 077 && head -c 128 /dev/urandom > "$site/munge.key")
munged --force --key-file="$site/munge.key" --socket="$site/munge.socket" --pid-file="$site/munge.pid" \
    --log-file="$site/munge.log" --seed-file="$site/munge.seed"

export SLURM_CONF=$site/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$site/munge.socket
StateSaveLocation=$site/state
SlurmdSpoolDir=$site/spool
SlurmctldPidFile=$site/slurmctld.pid
SlurmdPidFile=$site/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$PWD/slurm-jobs.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=test Nodes=localhost Default=YES State=UP
CONF
slurmctld
slurmd
"$@"
