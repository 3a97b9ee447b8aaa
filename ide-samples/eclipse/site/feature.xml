<?xml version="1.0" encoding="UTF-8"?>
<feature id="rmproxy.eclipse" label="rmproxy Parallel Jobs" version="@version@" provider-name="rmproxy">
  <description>Run, watch and debug parallel jobs on a cluster.</description>
  <plugin id="rmproxy.eclipse" version="@version@" unpack="false"/>
</feature>
