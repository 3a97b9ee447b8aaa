package rmproxy.eclipse.ui;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.Status;
import rmproxy.eclipse.protocol.ProxyException;

/** The text of a workspace file, exactly as the cluster would get it. */
public final class WorkspaceText {
    /** The daemon's limit for a script. */
    private static final int LARGEST_BYTES = 4 << 20;

    private WorkspaceText() {
    }

    public static String read(IFile file) throws ProxyException, CoreException {
        try (InputStream contents = file.getContents(true)) {
            byte[] bytes = contents.readNBytes(LARGEST_BYTES + 1);
            if (bytes.length > LARGEST_BYTES) {
                throw new ProxyException(file.getName() + " is larger than 4 MiB", "keep data in a file of its own");
            }
            return StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
        } catch (CharacterCodingException error) {
            throw new ProxyException(file.getName() + " is not UTF-8", "save it with the encoding UTF-8");
        } catch (IOException error) {
            throw new CoreException(Status.error("cannot read " + file.getName() + ": " + error.getMessage(), error));
        }
    }

    /** As for proxyctl, any other file is a batch script. */
    public static boolean isSpec(String name) {
        return name.matches("(?is).*\\.(ya?ml|json)");
    }
}
