<?xml version="1.0" encoding="UTF-8"?>
<scr:component xmlns:scr="http://www.osgi.org/xmlns/scr/v1.1.0" name="rmproxy.transport">
  <implementation class="rmproxy.transport.FileTransport"/>
  <service>
    <provide interface="org.eclipse.equinox.p2.core.spi.IAgentServiceFactory"/>
  </service>
  <property name="p2.agent.servicename" value="org.eclipse.equinox.internal.p2.repository.Transport"/>
</scr:component>
