package rmproxy.eclipse.project;

import java.util.List;
import java.util.function.Supplier;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IResource;
import org.eclipse.ui.IEditorDescriptor;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.ide.IDE;
import rmproxy.eclipse.protocol.ProxyException;

/** The editors of a project's files. */
public final class Editors {
    private Editors() {
    }

    /** Saves, without asking, the files of the synchronized project around a resource, or else the resource. */
    public static void save(IResource resource) throws ProxyException {
        // The project file may be among them, and have a mistake until it is saved.
        save(Project.rootOf(resource).<List<? extends IResource>>map(root -> Project.containers(root))
                .orElse(List.of(resource)));
    }

    public static void save(List<? extends IResource> resources) throws ProxyException {
        if (!resources.isEmpty() && !onScreen(() -> IDE.saveAllEditors(resources.toArray(IResource[]::new), false))) {
            throw new ProxyException("an editor could not be saved, so nothing was sent", "save it or close it");
        }
    }

    /** The id of the file's editor inside Eclipse. Without CDT, the default for a C file is the system's. */
    public static String idFor(IFile file) {
        IEditorDescriptor usual = IDE.getDefaultEditor(file);
        return usual != null && usual.isInternal() ? usual.getId() : "org.eclipse.ui.DefaultTextEditor";
    }

    /** Runs on the UI thread, and waits for it. */
    public static <T> T onScreen(Supplier<T> work) {
        return PlatformUI.getWorkbench().getDisplay().<T, RuntimeException>syncCall(work::get);
    }
}
