<?xml version="1.0" encoding="UTF-8"?>
<?eclipse version="3.4"?>
<plugin>
  <extension point="org.eclipse.ui.preferencePages">
    <page id="rmproxy.eclipse.connections" name="Parallel Jobs" class="rmproxy.eclipse.preferences.ConnectionsPage"/>
  </extension>

  <extension point="org.eclipse.debug.core.launchConfigurationTypes">
    <launchConfigurationType id="rmproxy.eclipse.parallelJob" name="Parallel Job" modes="run"
        delegate="rmproxy.eclipse.launch.JobLaunchDelegate"/>
  </extension>
  <extension point="org.eclipse.debug.ui.launchConfigurationTypeImages">
    <launchConfigurationTypeImage id="rmproxy.eclipse.image" configTypeID="rmproxy.eclipse.parallelJob"
        icon="icons/job.png"/>
  </extension>
  <extension point="org.eclipse.debug.ui.launchConfigurationTabGroups">
    <launchConfigurationTabGroup id="rmproxy.eclipse.tabs" type="rmproxy.eclipse.parallelJob"
        class="rmproxy.eclipse.dialog.JobTabGroup" description="Run a program, a batch script or a spec on a cluster"/>
  </extension>
  <extension point="org.eclipse.debug.ui.launchShortcuts">
    <shortcut id="rmproxy.eclipse.shortcut" label="Parallel Job" icon="icons/job.png" modes="run"
        class="rmproxy.eclipse.launch.JobShortcut">
      <configurationType id="rmproxy.eclipse.parallelJob"/>
      <contextualLaunch>
        <enablement>
          <with variable="selection">
            <count value="1"/>
            <iterate>
              <adapt type="org.eclipse.core.resources.IResource">
                <or>
                  <test property="rmproxy.eclipse.isSynchronized"/>
                  <test property="org.eclipse.core.resources.contentTypeId" value="rmproxy.eclipse.job"/>
                  <test property="org.eclipse.core.resources.extension" value="sh"/>
                  <test property="org.eclipse.core.resources.extension" value="bash"/>
                  <test property="org.eclipse.core.resources.extension" value="csh"/>
                  <test property="org.eclipse.core.resources.extension" value="yaml"/>
                  <test property="org.eclipse.core.resources.extension" value="yml"/>
                  <test property="org.eclipse.core.resources.extension" value="json"/>
                </or>
              </adapt>
            </iterate>
          </with>
        </enablement>
      </contextualLaunch>
    </shortcut>
  </extension>
  <!-- Without JDT or CDT, nothing else gives files a Run As menu. The class is empty by Eclipse's convention. -->
  <extension point="org.eclipse.core.runtime.adapters">
    <factory adaptableType="org.eclipse.core.resources.IResource" class="">
      <adapter type="org.eclipse.debug.ui.actions.ILaunchable"/>
    </factory>
  </extension>
  <!-- Users can add their own extensions under Content Types. The shell's and YAML's belong to other editors. -->
  <extension point="org.eclipse.core.contenttype.contentTypes">
    <content-type id="rmproxy.eclipse.job" name="Batch Script" base-type="org.eclipse.core.runtime.text"
        file-extensions="job,batch,sub,sbatch,slurm,qsub,pbs,sge,bsub,lsf" priority="low"/>
  </extension>
  <!-- Unlike the plain text editor, this one offers a marker's Quick Fix on Ctrl+1. The manifest names its
       bundle, so that the editor is known before this is read. -->
  <extension point="org.eclipse.ui.editors">
    <editorContentTypeBinding contentTypeId="rmproxy.eclipse.job" editorId="org.eclipse.ui.genericeditor.GenericEditor"/>
  </extension>

  <extension point="org.eclipse.ui.startup">
    <startup class="rmproxy.eclipse.Startup"/>
  </extension>
  <extension point="org.eclipse.ui.newWizards">
    <category id="rmproxy.eclipse" name="Parallel Jobs"/>
    <wizard id="rmproxy.eclipse.projectWizard" name="Synchronized Project" category="rmproxy.eclipse" project="true"
        icon="icons/refresh.png" class="rmproxy.eclipse.project.ProjectWizard">
      <description>Tie a new or an existing project to a folder on a cluster.</description>
    </wizard>
  </extension>
  <extension point="org.eclipse.ui.perspectiveExtensions">
    <perspectiveExtension targetID="rmproxy.eclipse.perspective">
      <newWizardShortcut id="rmproxy.eclipse.projectWizard"/>
      <viewShortcut id="rmproxy.eclipse.conflicts"/>
      <!-- Not with the Console, which comes to the front whenever it is written to. -->
      <view id="rmproxy.eclipse.conflicts" relative="rmproxy.eclipse.jobs" relationship="stack" visible="false"/>
    </perspectiveExtension>
  </extension>
  <extension point="org.eclipse.core.expressions.propertyTesters">
    <propertyTester id="rmproxy.eclipse.projectTester" type="org.eclipse.core.resources.IResource"
        namespace="rmproxy.eclipse" properties="isSynchronized" class="rmproxy.eclipse.project.SyncCommand$Tester"/>
  </extension>
  <extension point="org.eclipse.ui.commands">
    <command id="rmproxy.eclipse.sync" name="Sync Project" description="Send a project's changes to the cluster"
        categoryId="org.eclipse.ui.category.project" defaultHandler="rmproxy.eclipse.project.SyncCommand"/>
    <command id="rmproxy.eclipse.synchronize" name="Synchronize with a Cluster…"
        description="Tie a project to a folder on a cluster" categoryId="org.eclipse.ui.category.project"
        defaultHandler="rmproxy.eclipse.project.ProjectWizard$Command"/>
  </extension>
  <extension point="org.eclipse.ui.menus">
    <menuContribution locationURI="popup:org.eclipse.ui.popup.any?after=additions">
      <command commandId="rmproxy.eclipse.sync" icon="icons/refresh.png">
        <visibleWhen>
          <with variable="activeMenuSelection">
            <count value="1"/>
            <iterate>
              <adapt type="org.eclipse.core.resources.IResource">
                <test property="rmproxy.eclipse.isSynchronized"/>
              </adapt>
            </iterate>
          </with>
        </visibleWhen>
      </command>
      <command commandId="rmproxy.eclipse.synchronize" icon="icons/refresh.png">
        <visibleWhen>
          <with variable="activeMenuSelection">
            <count value="1"/>
            <iterate>
              <adapt type="org.eclipse.core.resources.IProject">
                <not><test property="rmproxy.eclipse.isSynchronized"/></not>
              </adapt>
            </iterate>
          </with>
        </visibleWhen>
      </command>
    </menuContribution>
  </extension>
  <extension point="org.eclipse.debug.ui.consoleLineTrackers">
    <consoleLineTracker id="rmproxy.eclipse.buildLinks" processType="rmproxy.eclipse.build"
        class="rmproxy.eclipse.console.BuildLinks"/>
  </extension>
  <extension point="org.eclipse.core.resources.markers" id="rmproxy.eclipse.buildProblem" name="Cluster Build Problem">
    <super type="org.eclipse.core.resources.problemmarker"/>
    <super type="org.eclipse.core.resources.textmarker"/>
    <persistent value="true"/>
  </extension>

  <extension point="org.eclipse.ui.views">
    <category id="rmproxy.eclipse" name="Parallel Jobs"/>
    <view id="rmproxy.eclipse.jobs" name="Jobs" category="rmproxy.eclipse" icon="icons/job.png"
        class="rmproxy.eclipse.views.JobsView"/>
    <view id="rmproxy.eclipse.system" name="System" category="rmproxy.eclipse" icon="icons/system.png"
        class="rmproxy.eclipse.views.SystemView"/>
    <view id="rmproxy.eclipse.details" name="Job Details" category="rmproxy.eclipse" icon="icons/explain.png"
        class="rmproxy.eclipse.views.DetailsView"/>
    <view id="rmproxy.eclipse.usage" name="Usage" category="rmproxy.eclipse" icon="icons/running.png"
        class="rmproxy.eclipse.views.UsageView"/>
    <view id="rmproxy.eclipse.conflicts" name="Conflicts" category="rmproxy.eclipse" icon="icons/refresh.png"
        class="rmproxy.eclipse.project.ConflictsView"/>
  </extension>
  <extension point="org.eclipse.ui.perspectives">
    <perspective id="rmproxy.eclipse.perspective" name="Parallel Jobs" icon="icons/system.png"
        class="rmproxy.eclipse.views.Perspective"/>
  </extension>

  <extension point="org.eclipse.core.resources.markers" id="rmproxy.eclipse.problem" name="Parallel Job Problem">
    <super type="org.eclipse.core.resources.problemmarker"/>
    <super type="org.eclipse.core.resources.textmarker"/>
    <persistent value="true"/>
  </extension>
  <extension point="org.eclipse.ui.ide.markerResolution">
    <markerResolutionGenerator markerType="rmproxy.eclipse.problem" class="rmproxy.eclipse.lint.QuickFixes"/>
  </extension>
</plugin>
