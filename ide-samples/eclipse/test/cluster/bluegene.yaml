scheduler: slurm
poll: {interval: 500ms, min_interval: 200ms}
setup: ["PATH=@HOME@/ibm:$PATH"]
bluegene: {generation: p}
