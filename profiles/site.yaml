# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# For an admin to install as /etc/rmproxy/clusters/NAME.yaml. Users can override all but `locked`.
scheduler: slurm
default: true
defaults:
  queue: main
  time: 1h
locked:
  poll:
    interval: 1m
    min_interval: 10s
    nodes_interval: 1m
  state_directory: /scratch/{user}/rmproxy
  local:
    cores: 2
    time: 10m
