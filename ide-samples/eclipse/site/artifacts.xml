<?xml version='1.0' encoding='UTF-8'?>
<?artifactRepository version='1.1.0'?>
<repository name='rmproxy' type='org.eclipse.equinox.p2.artifact.repository.simpleRepository' version='1'>
  <mappings>
    <rule filter='(classifier=osgi.bundle)' output='${repoUrl}/plugins/${id}_${version}.jar'/>
    <rule filter='(classifier=org.eclipse.update.feature)' output='${repoUrl}/features/${id}_${version}.jar'/>
  </mappings>
  <artifacts>
    <artifact classifier='osgi.bundle' id='rmproxy.eclipse' version='@version@'>
      <properties>
        <property name='download.size' value='@plugin.size@'/>
        <property name='download.checksum.sha-256' value='@plugin.sha256@'/>
      </properties>
    </artifact>
    <artifact classifier='osgi.bundle' id='com.google.gson' version='@gson.version@'>
      <properties>
        <property name='download.size' value='@gson.size@'/>
        <property name='download.checksum.sha-256' value='@gson.sha256@'/>
      </properties>
    </artifact>
    <artifact classifier='org.eclipse.update.feature' id='rmproxy.eclipse' version='@version@'>
      <properties>
        <property name='download.size' value='@feature.size@'/>
        <property name='download.checksum.sha-256' value='@feature.sha256@'/>
      </properties>
    </artifact>
  </artifacts>
</repository>
