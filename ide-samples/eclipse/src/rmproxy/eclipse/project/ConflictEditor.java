package rmproxy.eclipse.project;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.compare.CompareConfiguration;
import org.eclipse.compare.CompareEditorInput;
import org.eclipse.compare.CompareUI;
import org.eclipse.compare.IEditableContent;
import org.eclipse.compare.IEncodedStreamContentAccessor;
import org.eclipse.compare.ITypedElement;
import org.eclipse.compare.structuremergeviewer.DiffNode;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.IProgressMonitor;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.graphics.Image;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.ui.IEditorPart;
import org.eclipse.ui.IWorkbenchPage;
import org.eclipse.ui.PlatformUI;
import rmproxy.eclipse.project.Conflict.Content;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** A conflict in Eclipse's compare editor. The local side can be edited, to merge by hand before Keep Mine. */
final class ConflictEditor extends CompareEditorInput {
    private final Conflict conflict;
    private final DiffNode sides;

    /** {@code file} is where edits go, or null. */
    private record Side(String name, Content content, IFile file)
            implements
                ITypedElement,
                IEncodedStreamContentAccessor,
                IEditableContent {
        @Override
        public String getName() {
            return name;
        }

        @Override
        public Image getImage() {
            return null;
        }

        @Override
        public String getType() {
            return content.isReal() && name.contains(".") ? name.substring(name.lastIndexOf('.') + 1) : TEXT_TYPE;
        }

        @Override
        public InputStream getContents() throws CoreException {
            return file != null ? file.getContents(true) : new ByteArrayInputStream(content.bytes());
        }

        @Override
        public String getCharset() throws CoreException {
            return file != null ? file.getCharset() : "UTF-8";
        }

        @Override
        public boolean isEditable() {
            return file != null;
        }

        @Override
        public void setContent(byte[] edited) {
            try {
                file.setContents(new ByteArrayInputStream(edited), IResource.FORCE | IResource.KEEP_HISTORY, null);
            } catch (CoreException error) {
                Ui.showError("Save " + name, error.getStatus());
            }
        }

        @Override
        public ITypedElement replace(ITypedElement child, ITypedElement other) {
            return null;
        }
    }

    private ConflictEditor(Conflict conflict, Content mine, Content theirs) {
        super(new CompareConfiguration());
        this.conflict = conflict;
        String name = conflict.path().substring(conflict.path().lastIndexOf('/') + 1);
        IFile file = conflict.project().file(conflict.path()).filter(it -> mine.isReal()).orElse(null);
        sides = new DiffNode(new Side(name, mine, file), new Side(name, theirs, null));
        setTitle("Conflict: " + name);
        CompareConfiguration configuration = getCompareConfiguration();
        configuration.setLeftLabel("Mine");
        configuration.setRightLabel("The cluster's (" + conflict.place() + ")");
        configuration.setLeftEditable(file != null);
        configuration.setRightEditable(false);
    }

    static void open(Conflict conflict) {
        Optional<IEditorPart> shown = editorsOf(conflict).findFirst();
        if (shown.isPresent()) {
            shown.get().getSite().getPage().activate(shown.get());
            return;
        }
        Background.start("Compare " + conflict.path(), () -> {
            conflict.scope().connection().connect();
            Transfers.refreshNow(conflict.project());
            Content mine = conflict.mine();
            Content theirs = conflict.theirs();
            Ui.later(() -> {
                if (Conflicts.open().contains(conflict) && editorsOf(conflict).findAny().isEmpty()) {
                    CompareUI.openCompareEditor(new ConflictEditor(conflict, mine, theirs));
                }
            });
        });
    }

    static void save(Conflict conflict) {
        editorsOf(conflict).forEach(editor -> editor.getSite().getPage().saveEditor(editor, false));
    }

    /** One with unsaved edits stays. */
    static void closeSettled(IWorkbenchPage page) {
        List<Conflict> open = Conflicts.open();
        editors(page)
                .filter(editor -> editor.getEditorInput() instanceof ConflictEditor input
                        && !open.contains(input.conflict) && !editor.isDirty())
                .forEach(editor -> page.closeEditor(editor, false));
    }

    private static Stream<IEditorPart> editorsOf(Conflict conflict) {
        return Stream.of(PlatformUI.getWorkbench().getWorkbenchWindows())
                .flatMap(window -> Stream.of(window.getPages())).flatMap(ConflictEditor::editors)
                .filter(editor -> editor.getEditorInput() instanceof ConflictEditor input
                        && input.conflict.equals(conflict));
    }

    private static Stream<IEditorPart> editors(IWorkbenchPage page) {
        return Stream.of(page.getEditorReferences()).flatMap(known -> Stream.ofNullable(known.getEditor(false)));
    }

    @Override
    protected Object prepareInput(IProgressMonitor monitor) {
        return sides;
    }

    @Override
    public Control createContents(Composite parent) {
        var page = new Composite(parent, SWT.NONE);
        GridLayoutFactory.fillDefaults().spacing(0, 0).applyTo(page);
        var bar = Ui.wide(new Composite(page, SWT.NONE), 1);
        GridLayoutFactory.swtDefaults().numColumns(3).applyTo(bar);
        Ui.wide(Ui.label(bar, Ui.literal(conflict.path() + ": " + conflict.file().reason)), 1);
        Ui.button(bar, SWT.PUSH, ConflictsView.KEEP_MINE, () -> ConflictsView.settle(List.of(conflict), true));
        Ui.button(bar, SWT.PUSH, ConflictsView.TAKE_THEIRS, () -> ConflictsView.settle(List.of(conflict), false));
        GridDataFactory.fillDefaults().grab(true, true).applyTo(super.createContents(page));
        return page;
    }
}
