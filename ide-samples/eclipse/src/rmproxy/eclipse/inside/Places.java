package rmproxy.eclipse.inside;

import java.util.Optional;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.Adapters;
import org.eclipse.jface.viewers.IStructuredSelection;
import org.eclipse.ui.IWorkbenchPage;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.ide.ResourceUtil;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Where the user is working, here and on the cluster. */
final class Places {
    private Places() {
    }

    static IWorkbenchPage page() {
        var workbench = PlatformUI.getWorkbench();
        return Optional.ofNullable(workbench.getActiveWorkbenchWindow()).orElse(workbench.getWorkbenchWindows()[0])
                .getActivePage();
    }

    /** The selected file or folder, or else the editor's file. For the UI thread. */
    static Optional<IResource> resource() {
        IWorkbenchPage page = page();
        Object selected = page.getSelection() instanceof IStructuredSelection items ? items.getFirstElement() : null;
        return Optional.ofNullable(Adapters.adapt(selected, IResource.class)).or(() -> Optional
                .ofNullable(page.getActiveEditor()).map(editor -> ResourceUtil.getResource(editor.getEditorInput())));
    }

    /** The remote folder of the resource's project, if it has been synced to this host. Otherwise null. */
    static String folder(Connection connection, Optional<IResource> resource)
            throws ProxyException, InterruptedException {
        Optional<Project> project = resource.flatMap(Project::of).filter(it -> it.isOn(connection));
        try {
            return project.isEmpty()
                    ? null
                    : connection.insist("fs.stat", Json.object("path", project.get().remoteRoot())).getAsJsonObject()
                            .get("path").getAsString();
        } catch (ProxyException error) {
            if (error.is("not_found")) {
                return null;
            }
            throw error;
        }
    }
}
