//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

var jobPackages = []string{"openmpi-bin", "libopenmpi-dev", "gcc", "libc6-dev", "slurmd", "slurmctld", "slurm-client"}

const slurmConf = `cat >/etc/slurm/slurm.conf <<END
ClusterName=lab
SlurmctldHost=node1
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
MessageTimeout=60
ReturnToService=2
NodeName=node[1-2] CPUs=1
PartitionName=all Nodes=ALL Default=YES
END
`

// wantJobFailure runs the proof, which must fail with a code and say some words.
func (n node) wantJobFailure(code, words string) {
	n.t.Helper()
	output, ok := n.try("rdma-setup apply --yes --only jobs --json 2>/dev/null")
	if ok || !strings.Contains(output, code) || !strings.Contains(output, words) {
		n.t.Errorf("want %s and %q:\n%s", code, words, output)
	}
}

func TestJobs(t *testing.T) {
	node1, node2 := bootFabric(t, jobPackages...)
	node1.sh(`echo 'benchmark.peer = "node2"' >/root/peer.toml`)
	wizard := node1.terminal("rdma-setup --only jobs --answers /root/peer.toml")
	wizard.nameNodes("node2")
	result := wizard.enterUntil("(?s)line that worked.*quit")
	if !regexp.MustCompile(`(?s)ran over RDMA on node1, node2.*over RDMA +\d.*over TCP +\d.*perftest +\d`).MatchString(result) {
		t.Error("the result lacks a figure")
	}
	wizard.finish("mpirun -np 2 --host node1,node2")
	node1.sh(`su - admin -c 'mpirun -np 2 --host node1,node2 /usr/local/bin/rdma-setup-openmpi-test 8' | grep 'rcvd_pkts [0-9]\{4\}'`)
	if faults := node1.faults("rdma-setup doctor"); len(faults) > 0 {
		t.Errorf("false alarms: %v", faults)
	}
	t.Log(node2.sh("rdma-setup apply --yes --only jobs 2>&1 | tail -n 20")) // alone, through its own device

	// A cluster's nodes share their users' homes. The guests all have one management address, on which a job over TCP would hang.
	for _, n := range []node{node1, node2} {
		n.sh(`su admin -c 'mkdir -p ~/.openmpi; printf "pml = ob1\nbtl = tcp,self\nbtl_tcp_if_include = 192.0.2.0/24\n" >~/.openmpi/mca-params.conf'`)
	}
	node1.wantJobFailure("jobs.fell-back", "btl=tcp,self (in ~/.openmpi/mca-params.conf)")
	node1.sh("rm -r ~admin/.openmpi; ssh node2 rm -r ~admin/.openmpi")

	installed := node2.inBackground(aptInstall + "slurmd slurm-client; " + slurmConf)
	node1.sh(aptInstall + "slurmd slurmctld slurm-client; " + slurmConf)
	installed()
	const limit = `mkdir -p /etc/systemd/system/slurmd.service.d; printf '[Service]\nLimitMEMLOCK=65536\n' >/etc/systemd/system/slurmd.service.d/low.conf
		systemctl daemon-reload`
	node1.sh("ssh node2 'cat >/etc/munge/munge.key' </etc/munge/munge.key; systemctl restart slurmctld slurmd")
	node2.sh(limit + "; systemctl restart munge slurmd")
	node1.sh("for i in $(seq 60); do sinfo -h -t idle -o %D | grep -x 2 && exit; sleep 2; done; sinfo; false")
	node1.wantJobFailure("jobs.memlock-low", "A job on node2 may lock only 64 KiB of memory, because that is slurmd's own limit")

	node1.sh("cd /tmp; su admin -c 'sbatch -w node2 --wrap \"sleep 600\"'")
	node2.sh("for i in $(seq 60); do pgrep -x sleep -u admin && exit; sleep 1; done; false")
	node2.wantJobFailure("setup.risk-not-accepted", "restart-scheduler")
	node1.sh("scancel --user admin; while squeue -h | grep -q .; do sleep 1; done")

	t.Log(node1.sh(`echo 'jobs.mpi = "openmpi"' >/root/jobs.toml
		rdma-setup cluster apply --yes --nodes 'node[1-2]' --answers /root/jobs.toml 2>&1 | tail -n 40`))
	if output := node1.sh("rdma-setup reinstall --yes --skip benchmark 2>&1"); !regexp.MustCompile(`(?s)with Open MPI.*srun --mpi=pmix`).MatchString(output) {
		t.Error(output)
	}
}

func TestJobsOnTwoRails(t *testing.T) {
	profile := lab.Installed.With(jobPackages[:4]...)
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2, First: &profile, Alike: true})
	node1 := nodes[0]
	node1.sh(`printf 'hardware.software = "rxe"\nnetwork.rails = "separate"\n' >/root/rails.toml
		rdma-setup cluster apply --yes --nodes 'node[1-2]' --addresses 192.168.100.1/24 --answers /root/rails.toml --skip benchmark`)
	installMVAPICH(t, nodes...)

	node1.applyToBoth(`jobs.mpi = "openmpi"`)
	if !strings.Contains(node1.proveJob(`jobs.mpi = "openmpi"`), "It used only 1 of the 2 rails") {
		t.Error("the result does not say that Open MPI over libfabric keeps to one rail")
	}
	node1.applyToBoth(ownMPI)
	if !strings.Contains(node1.proveJob(ownMPI), "It used every rail: rxe0, rxe1") {
		t.Error("UCX did not use both rails")
	}
}
