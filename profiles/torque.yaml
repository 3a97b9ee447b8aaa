# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# A Torque cluster that limits virtual memory, and whose InfiniBand nodes have the property `ib`.
scheduler: torque
defaults:
  queue: batch
  time: 1h
torque:
  virtual_memory: true
interconnects:
  infiniband: {match: ib}
