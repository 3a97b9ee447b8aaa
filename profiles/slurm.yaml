# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# A Slurm cluster whose commands and modules exist only in a login shell.
scheduler: slurm
default: true
setup:
  - . /etc/profile
defaults:
  queue: main
  time: 1h
  modules: [openmpi]
poll:
  interval: 1m
  min_interval: 5s
