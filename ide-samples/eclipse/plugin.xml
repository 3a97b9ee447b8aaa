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
    <shortcut id="rmproxy.eclipse.shortcut" label="Parallel Job" icon="icons/job.png" modes="run,debug"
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

  <!-- The debugger. -->
  <extension point="org.eclipse.debug.core.launchDelegates">
    <launchDelegate id="rmproxy.eclipse.debugDelegate" name="Parallel Job" type="rmproxy.eclipse.parallelJob"
        modes="debug" delegate="rmproxy.eclipse.debug.DebugDelegate"/>
  </extension>
  <extension point="org.eclipse.debug.ui.debugModelPresentations">
    <debugModelPresentation id="rmproxy.eclipse.debug" class="rmproxy.eclipse.debug.Presentation"/>
  </extension>
  <extension point="org.eclipse.ui.editors.documentProviders">
    <provider id="rmproxy.eclipse.clusterFile" inputTypes="rmproxy.eclipse.debug.ClusterFile"
        class="rmproxy.eclipse.debug.ClusterFile$Provider"/>
  </extension>
  <extension point="org.eclipse.debug.core.watchExpressionDelegates">
    <watchExpressionDelegate debugModel="rmproxy.eclipse.debug" delegateClass="rmproxy.eclipse.debug.Watches"/>
  </extension>
  <extension point="org.eclipse.core.resources.markers" id="rmproxy.eclipse.breakpoint" name="Parallel Job Breakpoint">
    <super type="org.eclipse.debug.core.lineBreakpointMarker"/>
    <persistent value="true"/>
  </extension>
  <extension point="org.eclipse.debug.core.breakpoints">
    <breakpoint id="rmproxy.eclipse.breakpoint" name="Parallel Job Breakpoints" markerType="rmproxy.eclipse.breakpoint"
        class="rmproxy.eclipse.debug.RankBreakpoint"/>
  </extension>
  <extension point="org.eclipse.debug.ui.toggleBreakpointsTargetFactories">
    <toggleTargetFactory id="rmproxy.eclipse.breakpointToggler" class="rmproxy.eclipse.debug.BreakpointToggler">
      <enablement>
        <instanceof value="org.eclipse.ui.texteditor.ITextEditor"/>
      </enablement>
    </toggleTargetFactory>
  </extension>
  <extension point="org.eclipse.ui.editorActions">
    <editorContribution id="rmproxy.eclipse.textRuler" targetID="org.eclipse.ui.DefaultTextEditor">
      <action id="rmproxy.eclipse.textRulerClick" label="Toggle Breakpoint" actionID="RulerDoubleClick"
          class="rmproxy.eclipse.debug.RulerDoubleClick"/>
    </editorContribution>
    <editorContribution id="rmproxy.eclipse.genericRuler" targetID="org.eclipse.ui.genericeditor.GenericEditor">
      <action id="rmproxy.eclipse.genericRulerClick" label="Toggle Breakpoint" actionID="RulerDoubleClick"
          class="org.eclipse.debug.ui.actions.RulerToggleBreakpointActionDelegate"/>
    </editorContribution>
  </extension>
  <extension point="org.eclipse.core.expressions.propertyTesters">
    <propertyTester id="rmproxy.eclipse.sourceTester" type="org.eclipse.ui.IEditorPart" namespace="rmproxy.eclipse"
        properties="takesBreakpoints" class="rmproxy.eclipse.debug.SourceTester"/>
  </extension>
  <extension point="org.eclipse.ui.commands">
    <command id="rmproxy.eclipse.toggleBreakpoint" name="Toggle Breakpoint on the Ruler" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.debug.DebugCommands"/>
    <command id="rmproxy.eclipse.editBreakpointHere" name="Breakpoint Condition on the Ruler" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.debug.DebugCommands"/>
    <command id="rmproxy.eclipse.editBreakpoint" name="Breakpoint Condition…" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.debug.DebugCommands"/>
    <command id="rmproxy.eclipse.chooseRanks" name="Choose Ranks to Step…" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.debug.DebugCommands"/>
  </extension>
  <extension point="org.eclipse.ui.menus">
    <menuContribution locationURI="popup:#AbstractTextEditorRulerContext?after=debug">
      <command commandId="rmproxy.eclipse.toggleBreakpoint" label="Toggle Breakpoint">
        <visibleWhen>
          <with variable="activeEditor"><test property="rmproxy.eclipse.takesBreakpoints"/></with>
        </visibleWhen>
      </command>
      <command commandId="rmproxy.eclipse.editBreakpointHere" label="Breakpoint Condition…">
        <visibleWhen>
          <with variable="activeEditor"><test property="rmproxy.eclipse.takesBreakpoints"/></with>
        </visibleWhen>
      </command>
    </menuContribution>
    <menuContribution locationURI="popup:org.eclipse.debug.ui.BreakpointView?after=additions">
      <command commandId="rmproxy.eclipse.editBreakpoint">
        <visibleWhen>
          <with variable="activeMenuSelection">
            <count value="1"/>
            <iterate><instanceof value="rmproxy.eclipse.debug.RankBreakpoint"/></iterate>
          </with>
        </visibleWhen>
      </command>
    </menuContribution>
    <menuContribution locationURI="popup:org.eclipse.debug.ui.DebugView?after=threadGroup">
      <command commandId="rmproxy.eclipse.chooseRanks">
        <visibleWhen>
          <with variable="activeMenuSelection">
            <count value="1"/>
            <iterate><instanceof value="rmproxy.eclipse.debug.RankElement"/></iterate>
          </with>
        </visibleWhen>
      </command>
    </menuContribution>
  </extension>

  <!-- Terminals, kept nodes and stacks. -->
  <extension point="org.eclipse.ui.commands">
    <category id="rmproxy.eclipse" name="Parallel Jobs"/>
    <command id="rmproxy.eclipse.loginTerminal" name="Open Terminal on Login Node" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.inside.ClusterCommands"/>
    <command id="rmproxy.eclipse.nodeTerminal" name="Open Terminal on New Nodes…" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.inside.ClusterCommands"/>
    <command id="rmproxy.eclipse.jupyter" name="Start Jupyter on a Node…" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.inside.ClusterCommands"/>
    <command id="rmproxy.eclipse.keepNodes" name="Keep Nodes…" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.inside.ClusterCommands"/>
    <command id="rmproxy.eclipse.releaseNodes" name="Release Nodes" categoryId="rmproxy.eclipse"
        defaultHandler="rmproxy.eclipse.inside.ClusterCommands"/>
  </extension>
  <extension point="org.eclipse.ui.menus">
    <menuContribution locationURI="menu:org.eclipse.ui.run?after=additions">
      <menu id="rmproxy.eclipse.onCluster" label="On the Cluster">
        <command commandId="rmproxy.eclipse.loginTerminal"/>
        <command commandId="rmproxy.eclipse.nodeTerminal"/>
        <command commandId="rmproxy.eclipse.jupyter"/>
        <command commandId="rmproxy.eclipse.keepNodes"/>
        <command commandId="rmproxy.eclipse.releaseNodes"/>
      </menu>
    </menuContribution>
    <menuContribution locationURI="menu:rmproxy.eclipse.jobs">
      <separator name="rmproxy.eclipse.inside" visible="true"/>
      <command commandId="rmproxy.eclipse.loginTerminal"/>
      <command commandId="rmproxy.eclipse.nodeTerminal"/>
      <command commandId="rmproxy.eclipse.jupyter"/>
      <command commandId="rmproxy.eclipse.keepNodes"/>
      <command commandId="rmproxy.eclipse.releaseNodes"/>
    </menuContribution>
    <menuContribution locationURI="toolbar:rmproxy.eclipse.jobs">
      <command commandId="rmproxy.eclipse.loginTerminal" icon="icons/terminal.png"/>
    </menuContribution>
    <menuContribution locationURI="toolbar:org.eclipse.ui.trim.status">
      <toolbar id="rmproxy.eclipse.status" label="Kept Nodes">
        <control id="rmproxy.eclipse.keptNodes" class="rmproxy.eclipse.inside.KeptNodesStatus"/>
      </toolbar>
    </menuContribution>
  </extension>
  <extension point="org.eclipse.ui.views">
    <view id="rmproxy.eclipse.stacks" name="Stacks" category="rmproxy.eclipse" icon="icons/stacks.png"
        class="rmproxy.eclipse.debug.StacksView"/>
    <view id="rmproxy.eclipse.terminal" name="Cluster Terminal" category="rmproxy.eclipse" icon="icons/terminal.png"
        class="rmproxy.eclipse.inside.TerminalView" allowMultiple="true" restorable="false"/>
  </extension>
  <extension point="org.eclipse.ui.perspectiveExtensions">
    <perspectiveExtension targetID="*">
      <view id="rmproxy.eclipse.stacks" relative="org.eclipse.ui.console.ConsoleView" relationship="stack"
          visible="false"/>
      <view id="rmproxy.eclipse.terminal:*" relative="org.eclipse.ui.console.ConsoleView" relationship="stack"
          visible="false"/>
    </perspectiveExtension>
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
