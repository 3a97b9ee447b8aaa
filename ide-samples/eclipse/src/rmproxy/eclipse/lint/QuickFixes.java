package rmproxy.eclipse.lint;

import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.util.Comparator;
import java.util.stream.Stream;
import org.eclipse.core.filebuffers.FileBuffers;
import org.eclipse.core.filebuffers.ITextFileBuffer;
import org.eclipse.core.filebuffers.LocationKind;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.ui.IMarkerResolution;
import org.eclipse.ui.IMarkerResolutionGenerator2;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.WorkspaceText;

/** Offers the daemon's fixes on their markers. */
public final class QuickFixes implements IMarkerResolutionGenerator2 {
    /** In characters. A marker's attribute holds 64 KiB. */
    static final int LONGEST_FIX = 20_000;

    @Override
    public boolean hasResolutions(IMarker marker) {
        return marker.getAttribute(SaveLinter.FIX, null) != null;
    }

    @Override
    public IMarkerResolution[] getResolutions(IMarker marker) {
        return Stream.ofNullable(marker.getAttribute(SaveLinter.FIX, null))
                .map(json -> new Resolution(Json.GSON.fromJson(json, Diagnostic.Fix.class)))
                .toArray(IMarkerResolution[]::new);
    }

    private record Resolution(Diagnostic.Fix fix) implements IMarkerResolution {
        @Override
        public String getLabel() {
            return fix.title;
        }

        /** It changes the file and not the editor's text, which may hide a byte-order mark that is to go. */
        @Override
        public void run(IMarker marker) {
            var file = (IFile) marker.getResource();
            String stamp = marker.getAttribute(SaveLinter.STAMP, "");
            ITextFileBuffer editing =
                    FileBuffers.getTextFileBufferManager().getTextFileBuffer(file.getFullPath(), LocationKind.IFILE);
            boolean unsaved = editing != null && editing.isDirty();
            Background.start("Quick Fix", () -> {
                String text = WorkspaceText.read(file);
                if (unsaved || !stamp.equals(Long.toString(file.getModificationStamp()))) {
                    throw new ProxyException(file.getName() + " has changed since it was checked", "save it first");
                }
                file.setContents(new ByteArrayInputStream(fixed(text).getBytes(StandardCharsets.UTF_8)),
                        IResource.KEEP_HISTORY, null);
            });
        }

        private String fixed(String text) {
            var offsets = new Offsets(text);
            var result = new StringBuilder(text);
            fix.edits.stream().sorted(Comparator.comparingInt(edit -> -offsets.inText(edit.range.start))).forEach(
                    edit -> result.replace(offsets.inText(edit.range.start), offsets.inText(edit.range.end),
                            edit.text));
            return result.toString();
        }
    }
}
