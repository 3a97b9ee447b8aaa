<?xml version="1.0" encoding="UTF-8"?>
<plugin>
  <extension point="org.eclipse.ui.startup">
    <startup class="rmproxy.eclipse.test.Sittings"/>
  </extension>
</plugin>
