# HTCondor's vanilla universe, in a pool that shares your files with its machines.
# `proxyctl init --from htcondor` makes this your profile; docs/flux-and-htcondor.md says what it can do.
scheduler: custom
custom:
  version: {command: [condor_version], pattern: 'CondorVersion: (?<version>\S+)'}
  site_variables: [CONDOR_CONFIG, _CONDOR_SCHEDD_HOST, _condor_SCHEDD_HOST]

  submit:
    # The whole description is in the arguments, so the submit file is empty.
    command: [condor_submit, -terse, /dev/null, "executable={script}", "batch_name={name}", 'My.ProxyToken="{token}"',
      should_transfer_files=NO, transfer_executable=false, getenv=true,
      'environment="CONDOR_ID=$(Cluster) CONDOR_INDEX=$(INDEX) CONDOR_RESTARTS=$$([NumJobStarts?:0])"',
      "{options}"]
    pattern: '^(?<id>\d+)\.\d+ - '
    passes_env: true
    options:
      cpus_per_task: ["request_cpus={cpus}"]
      memory: ["request_memory={memory_mib}"]
      gpus_per_node: ["request_gpus={gpus_per_node}"]
      time: ["My.ProxyLimit={time_seconds}", "periodic_remove=JobStatus == 2 && time() - JobCurrentStartDate > ProxyLimit"]
      account: ["accounting_group={account}"]
      constraint: ["requirements={constraint}"]
      hold: [hold=true]
      clean_env: [getenv=false]
      stdin: ["input={stdin}"]
      stdout: ["output={stdout}", "error={stdout}"]
      stderr: ["error={stderr}"]
      array: ["My.ProxyIndex=$(INDEX)", -append, "queue INDEX in {array_list}"]
      array_throttle: ["max_materialize={array_throttle}"]
    fallbacks:
      one_job: {options: [-append, queue], unless: [array]}
      output: {options: ["output=condor-$(Cluster).$(Process).out", "error=condor-$(Cluster).$(Process).err"], unless: [command_job, stdout]}
    expands: '\$\w*\(|\s$'
    refused: ['^ERROR: (Parse error|on Line)']
    unreachable: ["Can't find address", 'Failed to connect to local queue manager']

  status:
    command: [condor_q, "{user}", "-af:t", ClusterId, ProxyIndex, JobStatus,
      &removed_by_limit 'regexp("PeriodicRemove.*ProxyLimit", RemoveReason ?: "")',
      &restarts 'max({0, (NumJobStarts ?: 0) - int(member(JobStatus == 3 ? LastJobStatus : JobStatus, {2, 4, 6, 7}))})',
      ExitCode, ExitSignal, QDate, JobCurrentStartDate, CompletionDate, ProxyLimit, ProxyToken,
      &machine 'splitSlotName(RemoteHost ?: LastRemoteHost ?: "@")[1]', "JobBatchName ?: Cmd",
      &reason 'replaceAll("[[:cntrl:]]", RemoveReason ?: HoldReason ?: "-", " ")']
    empty: '^$'
    pattern: &row '(?x) ^(?<id>\d+) \t (?:undefined|(?<index>\d+)) \t (?<state>\d) \t (?<substate>\w+) \t (?<restarts>\w+) \t
      (?<exit_code>\w+) \t (?<signal>\w+) \t (?<submitted_at>\w+) \t (?<started_at>\w+) \t (?<ended_at>\w+) \t
      (?<time_limit>\w+) \t (?<token>[^\t]*) \t (?<node_list>[^\t]*) \t (?<name>[^\t]*) \t (?:-$|(?<reason>.*))'
  history:
    command: [condor_history, "{user}", -since, "EnteredCurrentStatus < {since_seconds}", "-af:t", ClusterId, ProxyIndex, JobStatus,
      *removed_by_limit, *restarts, ExitCode, ExitSignal, QDate, JobCurrentStartDate, EnteredCurrentStatus, ProxyLimit, ProxyToken,
      *machine, "JobBatchName ?: Cmd", *reason]
    empty: '^$'
    pattern: *row
  states: {1: queued, 2: running, 3: cancelled, 3 true: timeout, 4: ended, 5: held, 6: running, 7: suspended}
  output:
    command: [condor_q, -constraint, "ClusterId == {id}", "-af:t", Iwd, Out, Err]
    otherwise: [condor_history, -limit, 1, -constraint, "ClusterId == {id}", "-af:t", Iwd, Out, Err]
    empty: '^$'
    pattern: '^(?<cwd>[^\t]+)\t(?<stdout>[^\t]+)\t(?<stderr>[^\t]+)'

  control:
    cancel: {command: [condor_rm, -constraint, "ClusterId == {id}"]}
    hold: {command: [condor_hold, -constraint, "ClusterId == {id}"]}
    release: {command: [condor_release, -constraint, "ClusterId == {id}"]}
    suspend: {command: [condor_suspend, -constraint, "ClusterId == {id}"]}
    resume: {command: [condor_continue, -constraint, "ClusterId == {id}"]}
    element: "{id} && ProxyIndex == {index}"
    refused: ["Couldn't find", 'There are no jobs in the queue']

  nodes:
    command: [condor_status, -constraint, PartitionableSlot, "-af:t", Machine,
      'State != "Unclaimed" || Cpus == TotalSlotCpus ? State : (Cpus > 0 ? "Partly" : "Claimed")',
      int(TotalSlotCpus), int(TotalSlotCpus - Cpus), TotalSlotMemory]
    empty: '^$'
    pattern: '^(?<name>\S+)\t(?<state>\w+)\t(?<cpus>\d+)\t(?<cpus_allocated>\d+)\t(?<memory_mib>\d+)'
  node_states: {Unclaimed: idle, Partly: mixed, Claimed: allocated, Drained: drained, Owner: drained}

  job:
    id_variables: [CONDOR_ID]
    index_variable: CONDOR_INDEX
    restarts_variable: CONDOR_RESTARTS

  launch:
    hosts: {command: [echo, localhost], spread: true} # A job has one machine.
