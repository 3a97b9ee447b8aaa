package rmproxy.eclipse.lint;

import java.util.stream.IntStream;
import rmproxy.eclipse.protocol.Diagnostic;

/** From the daemon's lines and columns to places in a Java string. */
final class Offsets {
    private final String text;
    private final int[] lineStarts;

    Offsets(String text) {
        this.text = text;
        lineStarts =
                IntStream.rangeClosed(0, text.length()).filter(at -> at == 0 || text.charAt(at - 1) == '\n').toArray();
    }

    int inText(Diagnostic.Position position) {
        int offset = position.line <= lineStarts.length ? lineStarts[position.line - 1] : text.length();
        for (int column = 1; column < position.column && offset < text.length(); column++) {
            offset = text.offsetByCodePoints(offset, 1);
        }
        return offset;
    }

}
