# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# A PBS Pro cluster that charges projects, and whose nodes have the resource `fabric`.
scheduler: pbs
defaults:
  queue: workq
  time: 1h
pbs:
  account_is_project: true
  gpu_type_resource: gpu_model
  interconnect_resource: fabric
interconnects:
  infiniband: {match: ib}
  myrinet: {match: myri}
