package rmproxy.eclipse.launch;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.Adapters;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.debug.ui.IDebugUIConstants;
import org.eclipse.debug.ui.ILaunchShortcut;
import org.eclipse.jface.viewers.ISelection;
import org.eclipse.jface.viewers.IStructuredSelection;
import org.eclipse.jface.viewers.LabelProvider;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.window.Window;
import org.eclipse.ui.IEditorPart;
import org.eclipse.ui.dialogs.ElementListSelectionDialog;
import org.eclipse.ui.ide.ResourceUtil;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.project.Editors;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.SyncCommand;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Run As &gt; Parallel Job, on a batch script, a spec, or anything in a synchronized project. */
public final class JobShortcut implements ILaunchShortcut {
    @Override
    public void launch(ISelection selection, String mode) {
        if (selection instanceof IStructuredSelection items) {
            run(Adapters.adapt(items.getFirstElement(), IResource.class), mode);
        }
    }

    @Override
    public void launch(IEditorPart editor, String mode) {
        run(ResourceUtil.getFile(editor.getEditorInput()), mode);
    }

    /** A configuration that runs the file, on the current connection if there is one. It reads from disk. */
    public static Optional<ILaunchConfiguration> configurationOf(IResource file) throws CoreException {
        List<ILaunchConfiguration> known = configurationsOf(file);
        return Connections.current().flatMap(current -> on(current, known)).or(() -> known.stream().findFirst());
    }

    private static List<ILaunchConfiguration> configurationsOf(IResource file) throws CoreException {
        return Configurations.all().stream().filter(it -> Source.of(it) == Source.WORKSPACE_FILE)
                .filter(it -> Setting.PATH.of(it).equals(file.getFullPath().toString())).toList();
    }

    private static Optional<ILaunchConfiguration> on(Connection connection, List<ILaunchConfiguration> known) {
        return known.stream().filter(it -> Setting.CONNECTION.of(it).equals(connection.endpoint().name())).findFirst();
    }

    private static void run(IResource resource, String mode) {
        Background.start("Run As Parallel Job", () -> {
            if (resource == null) {
                throw new ProxyException("this is not a file of the workspace", "import it into a project");
            }
            Editors.save(resource);
            Optional<Project> project = Project.around(resource);
            Optional<ILaunchConfiguration> chosen = project.isEmpty() || JobFiles.isRunnable(resource)
                    ? forFile(resource, project)
                    : forProject(resource, project.get());
            chosen.ifPresent(configuration -> Ui.later(() -> start(configuration, mode)));
        });
    }

    /** One that is not complete opens in the dialog. */
    private static void start(ILaunchConfiguration configuration, String mode) {
        if (Connections.named(Setting.CONNECTION.of(configuration)).isPresent()
                && !Setting.PATH.of(configuration).isEmpty()) {
            DebugUITools.launch(configuration, mode);
        } else {
            DebugUITools.openLaunchConfigurationDialogOnGroup(Ui.shell(), new StructuredSelection(configuration),
                    mode.equals(ILaunchManager.DEBUG_MODE)
                            ? IDebugUIConstants.ID_DEBUG_LAUNCH_GROUP
                            : IDebugUIConstants.ID_RUN_LAUNCH_GROUP);
        }
    }

    /**
     * A file has one for each connection, since queues and sizes differ. It runs on the connection that the views show,
     * but in a project that has none for that connection, on the project's host.
     */
    private static Optional<ILaunchConfiguration> forFile(IResource file, Optional<Project> project)
            throws CoreException {
        List<ILaunchConfiguration> known = configurationsOf(file);
        Optional<Connection> target = Connections.current();
        if (project.isPresent() && target.flatMap(current -> on(current, known)).isEmpty()) {
            target = SyncCommand.connectionFor(project.get());
            if (target.isEmpty()) {
                return Optional.empty();
            }
        }
        Optional<ILaunchConfiguration> found =
                target.isPresent() ? on(target.get(), known) : known.stream().findFirst();
        if (found.isPresent()) {
            return found;
        }
        String connection = target.map(it -> it.endpoint().name()).orElse("");
        var configuration = Configurations.create(file.getName() + (known.isEmpty() ? "" : " on " + connection));
        Setting.CONNECTION.set(configuration, connection);
        Setting.SOURCE.set(configuration, Source.WORKSPACE_FILE.name());
        Setting.PATH.set(configuration, file.getFullPath().toString());
        return Optional.of(configuration.doSave());
    }

    /** The project's one job, the one that the user picks, or a new configuration if it has none. */
    private static Optional<ILaunchConfiguration> forProject(IResource resource, Project project) throws CoreException {
        String name = resource.getProject().getName();
        var jobs = new ArrayList<Object>(JobFiles.in(project));
        Configurations.all().stream()
                .filter(it -> Source.of(it) != Source.WORKSPACE_FILE && Setting.PROJECT.of(it).equals(name))
                .forEach(jobs::add);
        if (jobs.isEmpty()) {
            var configuration = Configurations.create(name);
            project.connection().ifPresent(it -> Setting.CONNECTION.set(configuration, it.endpoint().name()));
            Setting.PROJECT.set(configuration, name);
            return Optional.of(configuration.doSave());
        }
        Object job = jobs.size() == 1 ? jobs.get(0) : Editors.onScreen(() -> pick(jobs, project));
        return job instanceof IFile file
                ? forFile(file, Optional.of(project))
                : Optional.ofNullable((ILaunchConfiguration) job);
    }

    private static Object pick(List<Object> jobs, Project project) {
        var dialog = new ElementListSelectionDialog(Ui.shell(), LabelProvider.createTextProvider(
                job -> job instanceof IFile file
                        ? project.pathOf(file).orElse(file.getName())
                        : ((ILaunchConfiguration) job).getName()));
        dialog.setTitle("Parallel Job");
        dialog.setMessage(Ui.literal("Choose a job of " + project.name() + ":"));
        dialog.setHelpAvailable(false);
        dialog.setElements(jobs.toArray());
        return dialog.open() == Window.OK ? dialog.getFirstResult() : null;
    }
}
