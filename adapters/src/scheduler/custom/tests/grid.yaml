scheduler: custom
custom:
  submit:
    command: [gsub, -N, "{name}", "{options}"]
    pattern: '^Job (?<id>\S+) queued'
    max_name_length: 16
    options:
      nodes: [-l, "nodes={nodes}:ppn={tasks_per_node}"]
      queue: [-q, "{queue}"]
      stdout: [-o, "{stdout}"]
      array: [-t, "{array_first}-{array_last}"]
      inherit_env: [-V]
    directives:
      queue: "#GRID -q {queue}"
      time: "#GRID -l {{time}={time_hms}"
    refused: ['^error']
    unreachable: ['no route']
    unclear: ['timed out']
  status:
    command: [gstat, -u, "{user}"]
    pattern: '^(?<id>\S+) (?<state>\w+) (?<name>\S+)( code=(?<exit_code>\S+))?( index=(?<index>\S+))?$'
    empty: '^No jobs$'
    ignore: ['^note:']
  states: {Q: queued, R: running, E: ended, K: cancelled}
  control:
    cancel: {command: [gdel, "{id}"], otherwise: [gkill, "{id}"]}
    element: "{id}.{index}"
    refused: ['is running|is over']
  job: {id_variables: [GRID_ID], index_variable: GRID_INDEX}
