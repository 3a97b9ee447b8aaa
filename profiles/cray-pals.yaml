# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# An HPE Cray EX under PBS, where the mpiexec of PALS starts the ranks. It has not been run on such a machine.
scheduler: pbs
fallback_launcher: pals
launchers:
  pals:
    mpi: cray_mpich
    command: [mpiexec, -n, "{tasks}"]
    tasks_per_node: [--ppn, "{tasks_per_node}"]
    cpus_per_task: [--depth, "{cpus_per_task}"]
    bind:
      none: [--cpu-bind, none]
      core: [--cpu-bind, depth]
      socket: [--cpu-bind, socket]
      numa: [--cpu-bind, numa]
    env: [--env, "{name}={value}"]
    labels: [--label]
    label_format: "* {rank}: "
