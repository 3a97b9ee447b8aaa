package rmproxy.eclipse.launch;

import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.Adapters;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationType;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.debug.ui.IDebugUIConstants;
import org.eclipse.debug.ui.ILaunchShortcut;
import org.eclipse.jface.viewers.ISelection;
import org.eclipse.jface.viewers.IStructuredSelection;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.ui.IEditorPart;
import org.eclipse.ui.ide.ResourceUtil;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Run As &gt; Parallel Job, on a batch script or a spec. */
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

    /** The first configuration that runs the file. It reads from disk. */
    public static Optional<ILaunchConfiguration> configurationOf(IResource file) throws CoreException {
        return Stream.of(manager().getLaunchConfigurations(type()))
                .filter(it -> Source.of(it) == Source.WORKSPACE_FILE)
                .filter(it -> Setting.PATH.of(it).equals(file.getFullPath().toString())).findFirst();
    }

    private static void run(IResource file, String mode) {
        Background.start("Run As Parallel Job", () -> {
            if (!(file instanceof IFile)) {
                throw new ProxyException("this is not a file of the workspace", "import it into a project");
            }
            Optional<ILaunchConfiguration> known = configurationOf(file);
            ILaunchConfiguration configuration = known.isPresent() ? known.get() : create(file);
            Ui.later(() -> {
                if (Connections.named(Setting.CONNECTION.of(configuration)).isPresent()) {
                    DebugUITools.launch(configuration, mode);
                } else {
                    DebugUITools.openLaunchConfigurationDialogOnGroup(Ui.shell(),
                            new StructuredSelection(configuration), IDebugUIConstants.ID_RUN_LAUNCH_GROUP);
                }
            });
        });
    }

    /** The file is not a mapped resource, because closing its project would then cancel the job. */
    private static ILaunchConfiguration create(IResource file) throws CoreException {
        var configuration = type().newInstance(null, manager().generateLaunchConfigurationName(file.getName()));
        Connections.current().ifPresent(current -> Setting.CONNECTION.set(configuration, current.endpoint().name()));
        Setting.SOURCE.set(configuration, Source.WORKSPACE_FILE.name());
        Setting.PATH.set(configuration, file.getFullPath().toString());
        return configuration.doSave();
    }

    private static ILaunchManager manager() {
        return DebugPlugin.getDefault().getLaunchManager();
    }

    private static ILaunchConfigurationType type() {
        return manager().getLaunchConfigurationType(JobLaunchDelegate.TYPE);
    }
}
