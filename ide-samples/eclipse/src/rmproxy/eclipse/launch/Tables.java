package rmproxy.eclipse.launch;

import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import org.eclipse.core.resources.IFile;
import rmproxy.eclipse.protocol.ProxyException;

/** Sends a sweep's table with its spec. It looks on the disk, where a spreadsheet saves unknown to the workspace. */
final class Tables {
    /** The daemon's limit. */
    private static final int LARGEST_BYTES = 2 << 20;

    private Tables() {
    }

    /** {@code fields} are a spec or an entry of its clusters. A table that is not here is left to the cluster. */
    static void attach(JsonObject fields, IFile spec) throws ProxyException {
        if (fields.get("parameters") instanceof JsonPrimitive path && !fields.has("parameters_text")
                && spec.getLocation() != null) {
            var named = new File(path.getAsString());
            File table =
                    named.isAbsolute() ? named : new File(spec.getLocation().toFile().getParent(), named.getPath());
            if (table.isFile()) {
                fields.addProperty("parameters_text", read(table));
            }
        }
    }

    private static String read(File table) throws ProxyException {
        try (InputStream contents = new FileInputStream(table)) {
            byte[] bytes = contents.readNBytes(LARGEST_BYTES + 1);
            if (bytes.length > LARGEST_BYTES) {
                throw new ProxyException(table.getName() + " is larger than 2 MiB", "split it into several sweeps");
            }
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            char mark = bytes.length < 2 ? 0 : buffer.getChar(0);
            var encoding = mark == 0xFEFF || mark == 0xFFFE ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8;
            return encoding.newDecoder().decode(buffer).toString();
        } catch (CharacterCodingException error) {
            throw new ProxyException(table.getName() + " is not UTF-8 text", "save it as \"CSV UTF-8\"");
        } catch (IOException error) {
            throw new ProxyException("cannot read " + error.getMessage(), null);
        }
    }
}
