# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# This machine, with two cores for jobs.
scheduler: local
local:
  cores: 2
