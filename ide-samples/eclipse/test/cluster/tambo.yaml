scheduler: slurm
default: true
setup: ["PATH=@HOME@/bin:$PATH"]
poll: {interval: 500ms, min_interval: 200ms}
interconnects:
  infiniband: {match: ib}
  myrinet: {match: myri}
