<?xml version='1.0' encoding='UTF-8'?>
<?metadataRepository version='1.1.0'?>
<repository name='rmproxy' type='org.eclipse.equinox.internal.p2.metadata.repository.LocalMetadataRepository'
    version='1'>
  <units>
    <!-- Install New Software lists only what is in a category. -->
    <unit id='rmproxy.eclipse.category' version='@version@'>
      <properties>
        <property name='org.eclipse.equinox.p2.name' value='Parallel Jobs'/>
        <property name='org.eclipse.equinox.p2.type.category' value='true'/>
      </properties>
      <provides>
        <provided namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse.category' version='@version@'/>
      </provides>
      <requires>
        <required namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse.feature.group'
            range='[@version@,@version@]'/>
      </requires>
      <touchpoint id='null' version='0.0.0'/>
    </unit>

    <unit id='rmproxy.eclipse.feature.group' version='@version@' singleton='false'>
      <update id='rmproxy.eclipse.feature.group' range='[0.0.0,@version@)' severity='0'/>
      <properties>
        <property name='org.eclipse.equinox.p2.name' value='rmproxy Parallel Jobs'/>
        <property name='org.eclipse.equinox.p2.description' value='Run, watch and debug parallel jobs on a cluster.'/>
        <property name='org.eclipse.equinox.p2.provider' value='rmproxy'/>
        <property name='org.eclipse.equinox.p2.type.group' value='true'/>
      </properties>
      <provides>
        <provided namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse.feature.group' version='@version@'/>
      </provides>
      <requires>
        <required namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse' range='[@version@,@version@]'/>
        <required namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse.feature.jar'
            range='[@version@,@version@]'>
          <filter>(org.eclipse.update.install.features=true)</filter>
        </required>
      </requires>
      <touchpoint id='null' version='0.0.0'/>
    </unit>

    <unit id='rmproxy.eclipse.feature.jar' version='@version@'>
      <provides>
        <provided namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse.feature.jar' version='@version@'/>
        <provided namespace='org.eclipse.equinox.p2.eclipse.type' name='feature' version='1.0.0'/>
        <provided namespace='org.eclipse.update.feature' name='rmproxy.eclipse' version='@version@'/>
      </provides>
      <filter>(org.eclipse.update.install.features=true)</filter>
      <artifacts>
        <artifact classifier='org.eclipse.update.feature' id='rmproxy.eclipse' version='@version@'/>
      </artifacts>
      <touchpoint id='org.eclipse.equinox.p2.osgi' version='1.0.0'/>
      <touchpointData>
        <instructions>
          <instruction key='zipped'>true</instruction>
        </instructions>
      </touchpointData>
    </unit>

    <unit id='rmproxy.eclipse' version='@version@'>
      <update id='rmproxy.eclipse' range='[0.0.0,@version@)' severity='0'/>
      <provides>
        <provided namespace='org.eclipse.equinox.p2.iu' name='rmproxy.eclipse' version='@version@'/>
        <provided namespace='org.eclipse.equinox.p2.eclipse.type' name='bundle' version='1.0.0'/>
        <provided namespace='osgi.bundle' name='rmproxy.eclipse' version='@version@'/>
      </provides>
      <requires>
        @requirements@
      </requires>
      <artifacts>
        <artifact classifier='osgi.bundle' id='rmproxy.eclipse' version='@version@'/>
      </artifacts>
      <touchpoint id='org.eclipse.equinox.p2.osgi' version='1.0.0'/>
      <touchpointData>
        <instructions>
          <instruction key='manifest'>Bundle-SymbolicName: rmproxy.eclipse;singleton:=true&#xA;Bundle-Version: @version@</instruction>
        </instructions>
      </touchpointData>
    </unit>

    <unit id='com.google.gson' version='@gson.version@' singleton='false'>
      <provides>
        <provided namespace='org.eclipse.equinox.p2.iu' name='com.google.gson' version='@gson.version@'/>
        <provided namespace='org.eclipse.equinox.p2.eclipse.type' name='bundle' version='1.0.0'/>
        <provided namespace='osgi.bundle' name='com.google.gson' version='@gson.version@'/>
        @gson.packages@
      </provides>
      <artifacts>
        <artifact classifier='osgi.bundle' id='com.google.gson' version='@gson.version@'/>
      </artifacts>
      <touchpoint id='org.eclipse.equinox.p2.osgi' version='1.0.0'/>
      <touchpointData>
        <instructions>
          <instruction key='manifest'>Bundle-SymbolicName: com.google.gson&#xA;Bundle-Version: @gson.version@</instruction>
        </instructions>
      </touchpointData>
    </unit>
  </units>
</repository>
