# Slurm with accounting, as if we had never heard of it: an example of a large `custom` section.
# Its `history` needs AccountingStoreFlags=job_comment. On a real Slurm, use `scheduler: slurm`.
scheduler: custom
custom:
  version: {command: [sbatch, --version], pattern: '(?<version>\d\S+)'}
  site_variables: [SLURM_CONF]

  submit:
    command: [sbatch, --parsable, "--job-name={name}", "--comment={token}", "{options}", "{script}", "{script_args}"]
    pattern: '^(?<id>\d+)(;\S+)?$'
    passes_env: true
    options:
      command_job: [--output=/dev/null]
      nodes: ["--nodes={nodes}"]
      tasks: ["--ntasks={tasks}"]
      tasks_per_node: ["--ntasks-per-node={tasks_per_node}"]
      cpus_per_task: ["--cpus-per-task={cpus_per_task}"]
      time: ["--time={time_minutes}"]
      memory: ["--mem={memory_mib}M"]
      queue: ["--partition={queue}"]
      account: ["--account={account}"]
      constraint: ["--constraint={constraint}"]
      exclusive: [--exclusive]
      hold: [--hold]
      array: ["--array={array}"]
      array_throttle: ["--array={array}%{array_throttle}"]
      after: ["--dependency={after}", --kill-on-invalid-dep=yes]
    directives: # A command job gets these in the place of the options.
      time: "#SBATCH --time={time_minutes}"
      queue: "#SBATCH --partition={queue}"
    after: {success: "afterok:{id}", failure: "afternotok:{id}", any: "afterany:{id}", separator: ","}
    refused: ['^sbatch: (error|unrecognized|invalid)']
    unreachable: ['connect failure']
    unclear: ['(?i)timed out|zero bytes|(send|receive|shutdown) failure|connection reset|unexpected|protocol']

  status:
    command: [env, SLURM_TIME_FORMAT=%s, squeue, --noheader, --all, --array, --states=all, "--user={user}",
      "--Format=ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,RestartCnt:|,SubmitTime:|,Partition:|,NodeList:|,Comment:|,Name:"]
    empty: '^$'
    pattern: '(?x) ^(?<id>\d+) \| (?:N/A|(?<index>\d+)) \| (?<state>\w+) \|
      (?:(?<exit_code>\d+):(?<signal>\d+)|(?<wait_status>\d+)) \| (?<restarts>\d+) \| (?<submitted_at>\d+) \|
      (?<queue>[^|]*) \| (?<node_list>[^|]*) \| (?<token>[^|]*) \|? (?<name>.*)'
  history:
    command: [sacct, --noheader, --parsable2, --allocations, "--user={user}", "--starttime={since_date}",
      "--format=JobID,State,ExitCode,Comment,JobName"]
    empty: '^$'
    pattern: '(?x) ^(?<id>\d+) (?:_\[?(?<index>[\d,-]+)[^|]*)? \| (?<state>\w+)[^|]* \|
      (?<exit_code>\d+):(?<signal>\d+) \| (?<token>[^|]*) \| (?<name>.*)'
  states:
    PENDING: queued
    CONFIGURING: running
    RUNNING: running
    SUSPENDED: suspended
    COMPLETING: unchanged
    COMPLETED: completed
    FAILED: failed
    NODE_FAIL: failed
    OUT_OF_MEMORY: failed
    CANCELLED: cancelled
    TIMEOUT: timeout
  output:
    command: [scontrol, show, job, "{id}"]
    pattern: '^ *StdOut=(?<stdout>.*)'
    ignore: ['=']

  control:
    cancel: {command: [scancel, "{id}"]}
    signal: {command: [scancel, --batch, "--signal={signal}", "{id}"]}
    requeue: {command: [scontrol, requeue, "{id}"]}
    update:
      time: [scontrol, update, "JobId={id}", "TimeLimit={time_minutes}"]
      queue: [scontrol, update, "JobId={id}", "Partition={queue}"]
    element: "{id}_{index}"
    refused: ['Invalid job id', 'already (completing|finished)', 'disabled']

  nodes:
    command: [sinfo, --noheader, --Node, "--format=%N|%T|%c|%m|%f|%R"]
    pattern: '^(?<name>[^|]+)\|(?<state>\w+)[^|]*\|(?<cpus>\d+)\|(?<memory_mib>\d+)\|(\(null\)|(?<features>[^|]*))\|(?<queues>.*)'
  node_states: {idle: idle, mixed: mixed, allocated: allocated, drained: drained, draining: drained, down: down}
  queues:
    command: [sinfo, --noheader, "--format=%P|%a|%l|%D"]
    pattern: '^(?<name>[^|*]+)(?<default>\*)?\|(?<state>up|(?<closed>\w+))\|(?<max_time>[^|]+)\|(?<nodes>\d+)'

  job:
    id_variables: [SLURM_ARRAY_JOB_ID, SLURM_JOB_ID]
    index_variable: SLURM_ARRAY_TASK_ID
    restarts_variable: SLURM_RESTART_COUNT

  launch:
    hosts: {command: [srun, printenv, SLURMD_NODENAME]} # A line for each slot.
    start: [srun, --overlap, --nodes=1, --ntasks=1, --cpu-bind=none, "--nodelist={host}", "{command}"]
    hide: [SLURM*]
    start_ranks: [srun, "--ntasks={tasks}", "--cpus-per-task={cpus_per_task}", "{command}"]
    rank_variable: SLURM_PROCID
