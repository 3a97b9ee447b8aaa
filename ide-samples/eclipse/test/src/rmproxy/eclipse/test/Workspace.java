package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.viewers.Viewer;
import org.eclipse.swt.widgets.Control;
import org.eclipse.ui.IPageLayout;
import org.eclipse.ui.IViewPart;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.TextConsole;
import org.eclipse.ui.ide.IDE;
import org.eclipse.ui.part.ISetSelectionTarget;
import org.eclipse.ui.texteditor.ITextEditor;

/** One project of the workspace, as a user works on it. */
final class Workspace {
    final IProject project;

    Workspace(String name) {
        project = ResourcesPlugin.getWorkspace().getRoot().getProject(name);
    }

    void create() throws Exception {
        project.create(null);
        project.open(null);
        project.setDefaultCharset("UTF-8", null);
    }

    void delete() throws Exception {
        Screen.run(() -> window().getActivePage().closeAllEditors(false));
        project.delete(true, true, null);
    }

    IFile file(String path) {
        return project.getFile(path);
    }

    Path path(String path) {
        return project.getLocation().toFile().toPath().resolve(path);
    }

    String read(String path) throws Exception {
        return Files.readString(path(path));
    }

    /** As another program does, while no editor is open. */
    void write(String path, String text) throws Exception {
        Screen.run(() -> window().getActivePage().closeAllEditors(false));
        Files.createDirectories(path(path).getParent());
        Files.writeString(path(path), text);
        project.refreshLocal(IResource.DEPTH_INFINITE, null);
    }

    /** Types in an editor, and does not save. */
    void edit(String path, String text) throws Exception {
        Screen.run(() -> {
            var editor = (ITextEditor) IDE.openEditor(window().getActivePage(), file(path),
                    "org.eclipse.ui.DefaultTextEditor");
            editor.getDocumentProvider().getDocument(editor.getEditorInput()).set(text);
        });
    }

    /** Chooses from the context menu of a file, or with an empty path of the project. */
    void menu(String path, String... items) throws Exception {
        var selection = new StructuredSelection(path.isEmpty() ? project : file(path));
        Control explorer = find(path + " to be selected", () -> {
            IViewPart view = window().getActivePage().showView(IPageLayout.ID_PROJECT_EXPLORER);
            ((ISetSelectionTarget) view).selectReveal(selection);
            var viewer = (Viewer) view.getSite().getSelectionProvider();
            return Optional.of(viewer.getControl()).filter(it -> selection.equals(viewer.getSelection()));
        });
        Screen.menu(explorer, items);
    }

    /** That of its syncs and fetches outside a launch. */
    TextConsole console() throws Exception {
        return find("the project's console",
                () -> Stream.of(ConsolePlugin.getDefault().getConsoleManager().getConsoles())
                        .filter(it -> it.getName().equals(project.getName() + " [Synchronized Project]"))
                        .map(TextConsole.class::cast).findFirst());
    }
}
