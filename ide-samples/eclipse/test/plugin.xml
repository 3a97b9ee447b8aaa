<?xml version="1.0" encoding="UTF-8"?>
<?eclipse version="3.4"?>
<plugin>
  <extension point="org.eclipse.ui.startup">
    <startup class="rmproxy.eclipse.test.Sittings"/>
  </extension>
  <extension point="org.eclipse.ui.browserSupport">
    <support class="rmproxy.eclipse.test.WebBrowser"/>
  </extension>
  <!-- As CDT declares them. -->
  <extension point="org.eclipse.core.resources.markers" id="org.eclipse.cdt.debug.core.cLineBreakpointMarker">
    <super type="org.eclipse.debug.core.lineBreakpointMarker"/>
  </extension>
  <extension point="org.eclipse.core.resources.markers" id="org.eclipse.cdt.debug.core.cFunctionBreakpointMarker">
    <super type="org.eclipse.debug.core.lineBreakpointMarker"/>
  </extension>
</plugin>
