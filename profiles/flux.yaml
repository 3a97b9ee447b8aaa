# Flux. `proxyctl init --from flux` makes this your profile; docs/flux-and-htcondor.md says what it can do.
scheduler: custom
poll: {interval: 10s}
custom:
  version: {command: [flux, version], pattern: '^commands:\s+(?<version>\S+)'}
  site_variables: [FLUX_URI]
  env: {FLUX_F58_FORCE_ASCII: 1} # Ids start with a plain f, in the job too.

  submit:
    command: [flux, batch, "--job-name={name}", "{options}", "{script}", "{script_args}"]
    pattern: '^(?<id>f\w+)$'
    passes_env: true
    options:
      command_job: [--output=/dev/null, "--nslots={tasks}"]
      nodes: ["--nodes={nodes}"]
      tasks: ["--nslots={tasks}"]
      tasks_per_node: ["--nodes={nodes}", "--nslots={tasks}"]
      cpus_per_task: ["--cores-per-slot={cpus_per_task}"]
      gpus_per_task: ["--gpus-per-slot={gpus_per_task}"]
      time: ["--time-limit={time_seconds}s"]
      queue: ["--queue={queue}"]
      account: ["--bank={account}"]
      constraint: ["--requires={constraint}"]
      exclusive: [--exclusive, "--nodes={nodes}"]
      hold: [--urgency=0]
      after: ["--dependency={after}"]
      stdout: ["--output={stdout}"]
      stderr: ["--error={stderr}"]
    fallbacks:
      size: # Flux refuses a script that has none.
        options: [--nslots=1]
        unless: [command_job, nodes, tasks, tasks_per_node, exclusive]
        unless_matches: '^(\W*(flux|FLUX):(.*\s)?)?(-x?[Nn]|--nodes|--nslots)'
    after: {success: "afterok:{id}", failure: "afternotok:{id}", any: "afterany:{id}", repeat: true}
    expands: '\{\{'
    refused: ['^flux batch: error']
    unreachable: ['Unable to connect to Flux']

  status:
    command: [flux, jobs, -a, --count=0, "--user={user}",
      "--format={{id.f58plain}}|{{status}}|{{exception.type}}|{{urgency}}|{{waitstatus}}|{{t_submit}}|{{t_run}}|{{t_cleanup}}|{{queue}}|{{nnodes}}|{{nodelist}}|{{duration}}|{{name}}|{{exception.note}}"]
    header: '^JOBID\|'
    pattern: '(?x) ^(?<id>f\w+) \| (?<state>\w+) \| (?<substate>[^|]*) \| (?:(?<held>0)|\d+) \| (?<wait_status>\d*) \|
      (?<submitted_at>[^|]*) \| (?<started_at>[^|]*) \| (?<ended_at>[^|]*) \| (?<queue>[^|]*) \| (?<nodes>\d*) \|
      (?<node_list>[^|]*) \| (?<time_limit>[^|]*) \| (?<name>[^|]*) \| (?<reason>.*)'
    ignore: ['^[^|]*$'] # The rest of a note that has a line break.
  states:
    DEPEND: queued
    PRIORITY: queued
    SCHED: queued
    RUN: running
    CLEANUP: unchanged
    COMPLETED: completed
    FAILED: failed
    FAILED dependency: cancelled
    CANCELED: cancelled
    TIMEOUT: timeout
  output:
    command: [flux, job, info, "{id}", jobspec]
    pattern: '(?x) "cwd":\s*"(?<cwd>[^"\\]*)" .*? "job":\s*\{"name":\s*"(?<name>[^"]*)" .*?
      "stdout":\s*\{[^{}]*"path":\s*"(?<stdout>[^"\\]*)"[^{}]*\} (?:,\s*"stderr":\s*\{[^{}]*"path":\s*"(?<stderr>[^"\\]*)")?'
    replace: {"{{id}}": "{id}", "{{jobid}}": "{id}", "{{name}}": "{name}"}

  control:
    cancel: {command: [flux, cancel, "{id}"]}
    hold: {command: [flux, job, urgency, "{id}", hold]}
    release: {command: [flux, job, urgency, "{id}", default]}
    refused: ['job is inactive', 'unknown job', 'cannot be changed']

  nodes:
    command: [flux, resource, list, --no-header, --skip-empty, "--format={{nodelist}}|{{state}}|{{queue}}|{{properties}}"]
    pattern: '^(?<name>[^|]+)\|(?<state>\w+)\|(?<queues>[^|]*)\|(?<features>.*)'
  node_states: {free: idle, allocated: allocated, down: down}
  queues:
    command: [flux, queue, list, "--format={{queuem}}|{{submission}}|{{defaults.timelimit}}|{{limits.timelimit}}|{{limits.max.nnodes}}"]
    header: '^QUEUE\|'
    pattern: '(?x) ^(?<name>[^|*]+) (?<default>\*)? \| (?<state>enabled|(?<closed>\w+)) \|
      (?<default_time>[^|]*) \| (?<max_time>[^|]*) \| (?<max_nodes>.*)'
    ignore: ['^\|'] # The one queue of a site that names none.

  job:
    id_variables: [FLUX_ENCLOSING_ID]

  launch:
    start_ranks: [flux, run, "--ntasks={tasks}", "--nodes={nodes}", "--cores-per-task={cpus_per_task}",
      "--gpus-per-task={gpus_per_task}", "{command}"]
    rank_variable: FLUX_TASK_RANK
    mpis: [mpich, intel_mpi, cray_mpich] # Add openmpi if it works under `flux run` here: version 5 needs flux-pmix.
    hosts: {command: [flux, hostlist, instance], spread: true}
    start: [sh, -c, 'exec flux exec --rank="$(flux hostlist --find="$0" instance)" "$@"', "{host}", "{command}"]
