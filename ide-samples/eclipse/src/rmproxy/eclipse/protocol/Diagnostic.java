package rmproxy.eclipse.protocol;

import java.util.List;

public final class Diagnostic {
    public String severity;
    public String code;
    public String message;
    public String hint;
    public String field;
    public Range range;
    public Fix fix;

    /** Both count from 1. Lines end at LF, and columns count Unicode characters. */
    public static final class Position {
        public int line;
        public int column;
    }

    public static final class Range {
        public Position start;
        public Position end;
    }

    public static final class Fix {
        public String title;
        public List<Edit> edits;
    }

    public static final class Edit {
        public Range range;
        public String text;
    }

    public boolean isError() {
        return severity.equals("error");
    }

    public boolean isWarning() {
        return severity.equals("warning");
    }

    public String advice() {
        return hint == null ? message : message + "; " + hint;
    }

    /** For places that cannot point into the script. */
    public String placedAdvice() {
        return range == null ? advice() : "line " + range.start.line + ": " + advice();
    }
}
