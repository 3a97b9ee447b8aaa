package rmproxy.eclipse.debug;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.eclipse.core.resources.IEncodedStorage;
import org.eclipse.core.resources.IStorage;
import org.eclipse.core.runtime.IPath;
import org.eclipse.jface.resource.ImageDescriptor;
import org.eclipse.jface.text.source.AnnotationModel;
import org.eclipse.jface.text.source.IAnnotationModel;
import org.eclipse.ui.IPersistableElement;
import org.eclipse.ui.IStorageEditorInput;
import org.eclipse.ui.editors.text.StorageDocumentProvider;

/** A copy of a source file that only the cluster has. One with the same text opens in the same editor. */
public record ClusterFile(String host, String path, String text) implements IStorageEditorInput, IEncodedStorage {
    /** Eclipse's own provider has no annotations for such a file, and so no instruction pointer. */
    public static final class Provider extends StorageDocumentProvider {
        @Override
        protected IAnnotationModel createAnnotationModel(Object element) {
            return new AnnotationModel();
        }
    }

    @Override
    public String getName() {
        return path.substring(path.lastIndexOf('/') + 1) + " (on " + host + ")";
    }

    @Override
    public String getToolTipText() {
        return host + ":" + path;
    }

    @Override
    public IStorage getStorage() {
        return this;
    }

    @Override
    public InputStream getContents() {
        return new ByteArrayInputStream(text.getBytes(StandardCharsets.UTF_8));
    }

    @Override
    public String getCharset() {
        return StandardCharsets.UTF_8.name();
    }

    @Override
    public IPath getFullPath() {
        return null;
    }

    @Override
    public boolean isReadOnly() {
        return true;
    }

    @Override
    public boolean exists() {
        return true;
    }

    @Override
    public ImageDescriptor getImageDescriptor() {
        return null;
    }

    @Override
    public IPersistableElement getPersistable() {
        return null;
    }

    @Override
    public <T> T getAdapter(Class<T> type) {
        return null;
    }
}
