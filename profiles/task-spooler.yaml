# Task Spooler (Debian's `task-spooler`), a queue for one user on one machine.
# docs/custom-scheduler.md builds this file step by step. `tsp -S N` sets the slots, of which there is one at first.
scheduler: custom
poll: {interval: 5s, min_interval: 200ms, grace: 5s}
custom:
  version: {command: [tsp, -V], pattern: 'Task Spooler v(?<version>\S+)'}
  site_variables: [TS_SOCKET, TMPDIR] # They choose the server.

  submit:
    command: [tsp, -L, "{token}", "{options}", "{script}", "{script_args}"]
    pattern: '^(?<id>\d+)$'
    passes_env: true
    options:
      command_job: [-n] # Such a job writes its own files.
      tasks: [-N, "{cpus}"]
      after: [-D, "{after}"]
    after: {success: "{id}"}
    refused: ['^Wrong option']

  status:
    command: [tsp, -l]
    header: '^ID +State'
    pattern: '(?x) ^(?<id>\d+) \s+ (?<state>queued|running|finished|skipped) \s+
      (?:\(no\ output\)|\S+) \s+ (?:(?<exit_code>-?\d+) \s+ [\d./]+ \s+)?
      (?:\[\d*\]&&\ )? (?:\[(?<token>[^\]]*)\])? (?<name>\S*)'
    ignore: ['^\D'] # The rest of a command that has a line break.
  states: {queued: queued, running: running, finished: ended, skipped: cancelled}

  job:
    id_command: [tsp, -l] # No variable holds the id.
  output: {command: [tsp, -o, "{id}"], pattern: '^(?<stdout>/.*)'}

  control:
    cancel: {command: [tsp, -k, "{id}"], otherwise: [tsp, -r, "{id}"]}
    refused: ['^Error in the request']

  launch:
    hosts: {command: [echo, localhost], spread: true}
