# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# An LSF cluster that limits memory per slot, and names each host's network in the resource `fabric`.
scheduler: lsf
setup:
  - . /opt/lsf/conf/profile.lsf
defaults:
  queue: normal
  time: 1h
lsf:
  limit_memory_per: slot
  interconnect_resource: fabric
interconnects:
  infiniband: {match: ib}
  ethernet: {match: eth}
