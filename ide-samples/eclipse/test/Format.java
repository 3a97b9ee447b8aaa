import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.eclipse.jdt.core.JavaCore;
import org.eclipse.jdt.core.ToolFactory;
import org.eclipse.jdt.core.formatter.CodeFormatter;
import org.eclipse.jface.text.BadLocationException;
import org.eclipse.jface.text.Document;

/** Rewrites the named files with Eclipse's formatter, whose own command line Debian leaves out. */
public final class Format {
    private static final String FORMATTER = "org.eclipse.jdt.core.formatter.";
    private static final Map<String, String> OPTIONS = Map.of(
            JavaCore.COMPILER_SOURCE, "17",
            JavaCore.COMPILER_COMPLIANCE, "17",
            FORMATTER + "lineSplit", "120",
            FORMATTER + "tabulation.char", "space",
            FORMATTER + "join_wrapped_lines", "false",
            FORMATTER + "alignment_for_enum_constants", "16",
            FORMATTER + "alignment_for_assignment", "16",
            FORMATTER + "comment.format_javadoc_comments", "false",
            FORMATTER + "comment.format_line_comments", "false");

    private Format() {
    }

    public static void main(String[] files) throws IOException, BadLocationException {
        CodeFormatter formatter = ToolFactory.createCodeFormatter(OPTIONS, ToolFactory.M_FORMAT_EXISTING);
        for (String file : files) {
            var document = new Document(Files.readString(Path.of(file)));
            formatter.format(CodeFormatter.K_COMPILATION_UNIT, document.get(), 0, document.getLength(), 0, "\n")
                    .apply(document);
            Files.writeString(Path.of(file), document.get());
        }
    }
}
