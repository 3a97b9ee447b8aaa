# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# IBM's jsrun under LSF, with one resource set for each rank. It has not been run on such a machine.
scheduler: lsf
fallback_launcher: jsrun
launchers:
  jsrun:
    mpi: openmpi # Spectrum MPI is one
    command: [jsrun, --nrs, "{tasks}", --tasks_per_rs, "1", --cpu_per_rs, "{cpus_per_task}"]
    tasks_per_node: [--rs_per_host, "{tasks_per_node}"]
    bind:
      none: [--bind, none]
      core: [--bind, rs]
    env: [-E, "{name}={value}"]
    labels: [--stdio_mode, prepended]
    label_format: "{rank}: "
